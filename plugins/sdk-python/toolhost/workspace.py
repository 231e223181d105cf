"""The files of the task's workspace. It needs `need.workspace()`.

Paths are relative to the workspace, and every error is a `Failure`. A file can be replaced or
deleted only if it has not changed since it was read.
"""

from collections.abc import Iterator

from wit.imports.toolhost.plugin_v0_1 import workspace
from wit.imports.toolhost.plugin_v0_1.workspace import Entry, Kind, WalkEntry, WalkKind

from ._result import Failure, call_host

__all__ = [
    "Entry",
    "Kind",
    "WalkEntry",
    "WalkKind",
    "create",
    "delete",
    "list_directory",
    "read",
    "read_text",
    "rename",
    "walk",
    "write",
    "write_text",
]


def list_directory(path: str = ".") -> list[Entry]:
    """Returns a directory's entries, in no order."""
    return call_host(workspace.list_folder, path)


def walk(path: str = ".") -> Iterator[WalkEntry]:
    """Lists `path` recursively, under Git's ignore rules."""
    with call_host(workspace.Walk.start, path) as listing:
        while (batch := listing.next_batch()) is not None:
            yield from batch


def read(path: str) -> bytes | None:
    """Returns a whole file, or `None` if it does not exist."""
    return call_host(workspace.read, path)


def read_text(path: str, encoding: str | None = None) -> str:
    """Decodes a file by its byte order mark, or else as `encoding`, which defaults to UTF-8."""
    text = call_host(workspace.read_text, path, encoding)
    if text.is_malformed:
        raise Failure(f"{path} is not valid {text.encoding}.")
    call_host(workspace.mark_read, path, text.version, True)
    return text.contents


def write(path: str, contents: bytes) -> None:
    """Creates or replaces a file."""
    call_host(workspace.write, path, contents)


def write_text(path: str, contents: str, encoding: str | None = None) -> None:
    """Creates or replaces a text file, keeping its byte order mark."""
    call_host(workspace.write_text, path, contents, encoding, workspace.Precondition_Read())


def create(path: str, contents: bytes) -> None:
    """Creates a file that does not exist."""
    call_host(workspace.create, path, contents)


def rename(path: str, new_path: str) -> None:
    """Moves a regular file to a path that does not exist."""
    call_host(workspace.rename, path, new_path)


def delete(path: str) -> None:
    """Deletes a regular file."""
    call_host(workspace.delete, path, workspace.Precondition_Read())
