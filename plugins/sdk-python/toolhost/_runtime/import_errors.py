"""Explains a failed import by naming the package and the reason."""

import os
import re
import sys
import traceback
from collections.abc import Iterator

_NATIVE_MODULE = re.compile(r"([\w/]+)(\.[\w-]+)?\.(so|pyd),")
_TOP_LEVEL_MODULE = re.compile(r"(\w+)(/__init__)?\.py,")

_distribution_by_native_module: dict[str, str] = {}
_distribution_by_top_level_module: dict[str, str] = {}


def index_distributions(directory: str) -> None:
    """Reads the `RECORD` of every distribution that is installed in `directory`."""
    for name in os.listdir(directory):
        record_path = f"{directory}/{name}/RECORD"
        if name.endswith(".dist-info") and os.path.exists(record_path):
            distribution = name.partition("-")[0].replace("_", "-")
            with open(record_path) as record:
                for line in record:
                    if match := _NATIVE_MODULE.match(line):
                        _distribution_by_native_module[match[1].replace("/", ".")] = distribution
                    elif match := _TOP_LEVEL_MODULE.match(line):
                        _distribution_by_top_level_module[match[1]] = distribution


def list_causes(error: BaseException | None) -> list[BaseException]:
    """Returns `error` and the exceptions that led to it, outermost first."""
    causes: list[BaseException] = []
    while error is not None and error not in causes:
        causes.append(error)
        error = error.__cause__ or error.__context__
    return causes


def explain_error(error: BaseException) -> str | None:
    """Returns `None` unless `error` is an import that failed for a missing module."""
    if not isinstance(error, ImportError):
        return None
    importer = _find_importer(error)
    for module in _list_missing_modules(error):
        if distribution := _distribution_by_native_module.get(module):
            return (
                f"The package {importer or distribution} cannot run in a plugin: it imports "
                f"{module}, which is native code. Use a pure-Python package instead."
            )
    if not isinstance(error, ModuleNotFoundError) or not error.name:
        return None
    if error.name.partition(".")[0] not in sys.stdlib_module_names:
        return f"{error}. Declare its package in pyproject.toml or requirements.txt."
    prefix = f"The package {importer} cannot run in a plugin: the" if importer else "The"
    return f"{prefix} standard module {error.name} is not available in WebAssembly."


def _find_importer(error: ImportError) -> str | None:
    """Returns the outermost distribution in the traceback, which the author imported."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__", "").partition(".")[0]
        if distribution := _distribution_by_top_level_module.get(module):
            return distribution
    return None


def _list_missing_modules(error: ImportError) -> Iterator[str]:
    for cause in list_causes(error):
        if isinstance(cause, ImportError) and cause.name:
            yield cause.name
            yield f"{cause.name}.{getattr(cause, 'name_from', '')}"
