"""Copies the build's files into the in-memory filesystem, with bytecode for each module."""

import hashlib
import importlib.util
import marshal
import os
import re
import sys
import warnings
import zlib
from collections.abc import Container

from . import PROJECT_DIRECTORY, filesystem

#: Each entry is named by a digest of the source's path and contents.
_CACHE_DIRECTORY = f"{PROJECT_DIRECTORY}/build/cache"
# Hidden files may contain credentials. The rest is native code, its sources, and type stubs.
_EXCLUDED_NAME = re.compile(r"^\.|^__pycache__$|\.(so(\.[\d.]+)?|dylib|pyd|pyi|pyx|pxd|[ch])$")
# PEP 552: the import system does not compare this bytecode with its source.
_UNCHECKED_BYTECODE_HEADER = importlib.util.MAGIC_NUMBER + b"\x01" + bytes(11)

_embedded_paths: set[str] = set()
_used_cache_names: set[str] = set()


def embed_directory(directory: str, excluded_names: Container[str] = ()) -> list[str]:
    """Embeds `directory` recursively, and returns the paths of the files that are new."""
    return [
        path
        for entry in list(os.scandir(directory))
        if entry.name not in excluded_names and not _EXCLUDED_NAME.search(entry.name)
        for path in (embed_directory if entry.is_dir() else embed_file)(entry.path)
    ]


def embed_file(path: str) -> list[str]:
    """Embeds the file `path`, and returns `[path]` if it is new."""
    if path in _embedded_paths:
        return []
    _embedded_paths.add(path)
    with open(path, "rb") as file:
        data = file.read()
    compressed_data, bytecode = _load_cache_entry(path, data)
    filesystem.add_file(path, filesystem.File(len(data), compressed_data))
    if bytecode:
        bytecode_path = importlib.util.cache_from_source(path)
        filesystem.add_file(bytecode_path, filesystem.File(0, bytecode), is_listed=False)
    return [path]


def prune_cache() -> None:
    """Deletes the cache entries that this build did not use."""
    for entry in list(os.scandir(_CACHE_DIRECTORY)):
        if entry.name not in _used_cache_names:
            os.unlink(entry.path)


def _load_cache_entry(path: str, data: bytes) -> tuple[bytes, bytes | None]:
    """Returns `data` and its bytecode, both compressed."""
    name = hashlib.blake2s(f"{sys.version}\0{path}\0".encode() + data).hexdigest()
    _used_cache_names.add(name)
    cache_path = f"{_CACHE_DIRECTORY}/{name}"
    entry: tuple[bytes, bytes | None]
    try:
        with open(cache_path, "rb") as file:
            entry = marshal.loads(file.read())
    except FileNotFoundError, EOFError:  # An interrupted build leaves a truncated entry.
        entry = zlib.compress(data), _compile_module(path, data) if path.endswith(".py") else None
        os.makedirs(_CACHE_DIRECTORY, exist_ok=True)
        with open(cache_path, "wb") as output:
            marshal.dump(entry, output)
    return entry


def _compile_module(path: str, source: bytes) -> bytes | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            code = compile(source, path, "exec", dont_inherit=True)
    except SyntaxError:
        return None  # Importing the module reports it.
    return zlib.compress(_UNCHECKED_BYTECODE_HEADER + marshal.dumps(code))
