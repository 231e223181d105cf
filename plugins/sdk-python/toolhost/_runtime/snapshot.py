"""Prepares the interpreter for the snapshot from which every instance starts."""

import gc
import importlib
import os
import sys
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from wit.exports.toolhost.plugin_v0_1 import tools

from .. import _runtime
from .._plugin import Plugin
from . import (
    PACKAGES_DIRECTORY,
    PROJECT_DIRECTORY,
    BuildError,
    embedding,
    filesystem,
    import_errors,
    project,
)

_STANDARD_LIBRARY = "/python"
# These are embedded whole, except for graphical and command-line programs.
_EXCLUDED_NAMES_BY_LIBRARY = {
    _STANDARD_LIBRARY: {
        "config-3.15-wasm32-wasi",
        "ensurepip",
        "idlelib",
        "profiling",
        "pydoc_data",
        "tkinter",
        "turtle.py",
        "turtledemo",
        "venv",
    },
    PACKAGES_DIRECTORY: {"bin"},
}
# The bindings, the project, the SDK and componentize-py's helpers.
_SOURCE_DIRECTORIES = ["/world", PROJECT_DIRECTORY, "/1", "/bundled"]
# The standard library imports these on first use, which would be in every call.
_PRELOADED_MODULES = ["_strptime", "encodings.idna", "linecache", "tokenize"]


def load_plugin() -> Plugin:
    """Imports `plugin.py`, and embeds every file that it may need later."""
    sys.dont_write_bytecode = True
    # Without declared dependencies, packages come from the active virtual environment.
    package_directories = [path for path in sys.path if path[1:].isdigit()][2:]
    if os.path.isdir(PACKAGES_DIRECTORY):
        package_directories = [PACKAGES_DIRECTORY]
    sys.path[:] = [_STANDARD_LIBRARY, *_SOURCE_DIRECTORIES, *package_directories]
    for directory in package_directories:
        import_errors.index_distributions(directory)
    _install_runtime()
    try:
        with _record_environment_reads() as variable_names:
            plugin = getattr(importlib.import_module("plugin"), "plugin", None)
        if not isinstance(plugin, Plugin):
            raise BuildError("plugin.py must assign a toolhost.Plugin to the name `plugin`.")
        for need in plugin.description.needs:
            if isinstance(need, tools.Need_Env) and need.value in variable_names:
                _runtime.require_call(f"Reading the variable {need.value}")
        project.import_dependencies()
    except ImportError as error:
        if explanation := import_errors.explain_error(error):
            raise BuildError(f"{_format_location(error)}{explanation}") from None
        raise

    _resolve_lazy_imports()
    project.embed_project()
    embedding.prune_cache()
    for directory in sys.path:
        filesystem.mount_directory(directory)
    _runtime.is_building = False
    # Otherwise a collection would write to, and so copy, every page of the snapshot.
    gc.collect()
    gc.freeze()
    return plugin


def _install_runtime() -> None:
    """Each step precedes the import of the modules that depend on it."""
    filesystem.install_filesystem()
    # Mounting these now lets the build import from cached bytecode.
    for directory, excluded_names in _EXCLUDED_NAMES_BY_LIBRARY.items():
        if directory in sys.path:
            embedding.embed_directory(directory, excluded_names)
            filesystem.mount_directory(directory)

    from . import sockets, tls

    sockets.install_sockets()
    sys.modules["ssl"] = tls

    import tempfile

    from .concurrency import install_concurrency
    from .databases import install_databases

    install_concurrency()
    install_databases()
    # The default is found by writing a file, which the build cannot do.
    tempfile.tempdir = "/tmp"
    for name in _PRELOADED_MODULES:
        importlib.import_module(name)
    # It bound `open` before the filesystem was installed.
    vars(sys.modules["tokenize"])["_builtin_open"] = open


@contextmanager
def _record_environment_reads() -> Iterator[set[str]]:
    names: set[str] = set()
    environment_type = type(os.environ)
    get_item = environment_type.__getitem__

    def record_read(environment: os._Environ[str], name: str) -> str:
        names.add(name)
        return get_item(environment, name)

    environment_type.__getitem__ = record_read  # type: ignore[method-assign]
    try:
        yield names
    except KeyError as error:
        if error.args and error.args[0] in names:
            _runtime.require_call(f"Reading the variable {error.args[0]}")
        raise
    finally:
        environment_type.__getitem__ = get_item  # type: ignore[method-assign]


def _resolve_lazy_imports() -> None:
    """Performs the `lazy import` statements of loaded modules, so that no call has to."""
    visited_names: set[str] = set()
    while names := sys.modules.keys() - visited_names:
        visited_names |= names
        for module in [sys.modules[name] for name in names]:
            for name, value in list(getattr(module, "__dict__", {}).items()):
                if type(value) is types.LazyImportType:
                    with suppress(ImportError):
                        getattr(module, name)


def _format_location(error: BaseException) -> str:
    """Returns the innermost line of the project in the traceback of `error`, as a prefix."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if project.is_project_path(frame.filename):
            return f"{os.path.relpath(frame.filename, PROJECT_DIRECTORY)}:{frame.lineno}: "
    return ""
