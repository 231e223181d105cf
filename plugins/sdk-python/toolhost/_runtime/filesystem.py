"""A read-only filesystem in memory, which keeps the build's files at their paths.

It wraps `open` and the functions of `os` that read. Imports, codecs, `importlib.resources`,
`importlib.metadata` and tracebacks are built on those, so they work unmodified.
"""

import _io
import builtins
import errno
import io
import os
import posix
import stat
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self


class File(NamedTuple):
    size: int
    compressed_data: bytes


#: The names in a directory.
Directory = set[str]
Node = File | Directory

# 1980-01-02. `zipfile` rejects a file from before 1980.
_TIMESTAMP = 315_619_200
_TIME_UNITS = [("", 1), ("_ns", 10**9)]

_nodes: dict[str, Node] = {}
_mounted_prefixes: tuple[str, ...] = ()


def add_file(path: str, file: File, *, is_listed: bool = True) -> None:
    """Embeds `file` at the absolute `path`. With `is_listed`, its ancestors contain it."""
    _nodes[path] = file
    while is_listed:
        path, _, name = path.rpartition("/")
        if not path:
            return
        is_listed = path not in _nodes
        directory = _nodes.setdefault(path, set())
        assert isinstance(directory, set)
        directory.add(name)


def mount_directory(directory: str) -> None:
    """Replaces the real `directory` with the files that were added below it."""
    global _mounted_prefixes
    _mounted_prefixes += (f"{directory}/",)


def _open_node(
    node: Node,
    path: str,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    **_keywords: object,
) -> io.IOBase:
    if not isinstance(node, File):
        raise _create_error(errno.EISDIR, path)
    if not set(mode) <= set("rbt"):
        raise _create_error(errno.EROFS, path)
    stream = io.BytesIO(zlib.decompress(node.compressed_data))
    stream.name = path
    return stream if "b" in mode else io.TextIOWrapper(stream, encoding, errors, newline)


def _open_code(node: Node, path: str) -> io.IOBase:
    return _open_node(node, path, "rb")


def _stat_node(node: Node, path: str, **_keywords: object) -> os.stat_result:
    mode, size = (
        (stat.S_IFREG | 0o444, node.size) if isinstance(node, File) else (stat.S_IFDIR | 0o555, 0)
    )
    times = {
        f"st_{kind}time{unit}": _TIMESTAMP * scale for kind in "amc" for unit, scale in _TIME_UNITS
    }
    return os.stat_result((mode, id(node), 0, 1, 0, 0, size, *[_TIMESTAMP] * 3), times)


def _check_access(node: Node, path: str, mode: int, **_keywords: object) -> bool:
    return not mode & os.W_OK


def _list_directory(node: Node, path: str) -> list[str]:
    if isinstance(node, File):
        raise _create_error(errno.ENOTDIR, path)
    return sorted(node)


@dataclass(frozen=True)
class _DirectoryEntry:
    name: str
    path: str

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return not self.is_dir()

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path)

    def __fspath__(self) -> str:
        return self.path


class _DirectoryScan(Iterator[_DirectoryEntry]):
    def __init__(self, node: Node, path: str) -> None:
        self._path = path
        self._names = iter(_list_directory(node, path))

    def __next__(self) -> _DirectoryEntry:
        name = next(self._names)
        return _DirectoryEntry(name, os.path.join(self._path, name))

    def __enter__(self) -> Self:
        return self

    def close(self, *_exception: object) -> None:
        pass

    __exit__ = close


def _create_error(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


def _wrap_function(original: Callable[..., Any], handler: Callable[..., Any]) -> object:
    """Returns a function that calls `handler` for an embedded path, and otherwise `original`."""

    def dispatch(*arguments: Any, **keywords: Any) -> Any:
        if not arguments and (name := keywords.keys() & {"file", "path"}):
            arguments = (keywords.pop(name.pop()),)
        path = arguments[0] if arguments else None
        path = os.fspath(path) if isinstance(path, os.PathLike) else path
        if not isinstance(path, str) or not f"{path}/".startswith(_mounted_prefixes):
            return original(*arguments, **keywords)
        if (node := _nodes.get(os.path.normpath(path))) is not None:
            return handler(node, path, *arguments[1:], **keywords)
        if handler is _check_access:
            return False
        raise _create_error(errno.ENOENT, path)

    # Like a built-in function, it must not become a method when it is a class attribute.
    return staticmethod(dispatch)


def install_filesystem() -> None:
    handlers: list[tuple[list[Any], str, Callable[..., Any]]] = [
        ([builtins, io, _io], "open", _open_node),
        ([io, _io], "open_code", _open_code),
        ([os, posix], "stat", _stat_node),
        ([os, posix], "lstat", _stat_node),
        ([os, posix], "access", _check_access),
        ([os, posix], "listdir", _list_directory),
        ([os, posix], "scandir", _DirectoryScan),
    ]
    for modules, name, handler in handlers:
        wrapper = _wrap_function(getattr(modules[0], name), handler)
        for module in modules:
            setattr(module, name, wrapper)
