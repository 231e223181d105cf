"""Selects the files of the project to embed, and checks the imports in its functions.

A component may be shared, so a file is embedded only if the plugin imports its top-level module
or package, or if `pyproject.toml` includes it.
"""

import ast
import glob
import os
import sys
import tomllib
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import PurePath

from . import PACKAGES_DIRECTORY, PROJECT_DIRECTORY, BuildError
from .embedding import embed_directory, embed_file

# The build's own directories, which `include` never matches.
_GENERATED_DIRECTORIES = ("build", "toolhost-sdk")


def import_dependencies() -> None:
    """Imports the libraries that the project's modules and their functions import unconditionally.

    One that cannot work then fails the build, and the others add no time to a call. A module of
    the project is only parsed, because its author may have deferred it until there is a host.
    """
    paths = [f"{PROJECT_DIRECTORY}/plugin.py"]
    for path in paths:  # It grows.
        for node in _list_unconditional_imports(_parse_file(path)):
            paths += [it for it in _list_project_sources(node, path) if it not in paths]
            locations = [it for name in _list_module_names(node) for it in _locate_module(name)]
            if _list_module_names(node) and not any(map(is_project_path, locations)):
                vars(node)["is_lazy"] = 0
                exec(compile(ast.Module([node], []), path, "exec"), {})


def embed_project() -> None:
    """Embeds the included files, and every top-level module or package that the plugin imports."""
    for path in _list_included_paths():
        _embed_path(path)
    names = list({name.partition(".")[0] for name in sys.modules})
    for name in names:  # It grows.
        for path in [it for location in _locate_module(name) for it in _embed_path(location)]:
            if is_project_path(path) and path.endswith(".py"):
                nodes = ast.walk(_parse_file(path))
                names += {it for node in nodes for it in _list_module_names(node)}.difference(names)


def is_project_path(path: str) -> bool:
    """Returns whether `path` is a file of the plugin's author."""
    return path.startswith(f"{PROJECT_DIRECTORY}/") and not path.startswith(PACKAGES_DIRECTORY)


def _locate_module(name: str) -> list[str]:
    """Returns the file or the directories of the top-level module `name`, and its metadata."""
    spec = None if name in sys.stdlib_module_names else PathFinder.find_spec(name)
    if not spec:
        return []
    locations = list(spec.submodule_search_locations or filter(None, [spec.origin]))
    return locations + glob.glob(f"{os.path.dirname(locations[0])}/{name}-*.dist-info")


def _embed_path(path: str) -> list[str]:
    return embed_directory(path) if os.path.isdir(path) else embed_file(path)


def _list_included_paths() -> list[str]:
    try:
        with open(f"{PROJECT_DIRECTORY}/pyproject.toml", "rb") as file:
            patterns = tomllib.load(file).get("tool", {}).get("toolhost", {}).get("include", [])
    except FileNotFoundError:
        return []
    if not isinstance(patterns, list):
        raise BuildError("tool.toolhost.include in pyproject.toml must be an array of patterns.")
    paths = []
    for pattern in patterns:
        matches = glob.glob(pattern, root_dir=PROJECT_DIRECTORY, recursive=True)
        matches = [os.path.normpath(match) for match in matches]
        matches = [
            it for it in matches if it.partition("/")[0] not in (".", *_GENERATED_DIRECTORIES)
        ]
        if not matches:
            raise BuildError(f"{pattern!r} of tool.toolhost.include matches no file.")
        paths += [f"{PROJECT_DIRECTORY}/{match}" for match in matches]
    return paths


def _parse_file(path: str) -> ast.AST:
    with open(path, "rb") as file:
        return ast.parse(file.read(), path)


def _list_unconditional_imports(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
        for child in node.body:
            yield from _list_unconditional_imports(child)


def _list_project_sources(node: ast.Import | ast.ImportFrom, importer_path: str) -> Iterator[str]:
    """Yields the project's files that `node` runs, including those of parent packages."""
    package = PurePath(PROJECT_DIRECTORY)
    if isinstance(node, ast.ImportFrom):
        if node.level:
            package = PurePath(importer_path).parents[node.level - 1]
        package /= (node.module or "").replace(".", "/")
    for alias in node.names:
        module = package / alias.name.replace(".", "/")
        for stem in [module, *module.parents]:
            if is_project_path(str(stem)):
                yield from filter(os.path.isfile, [f"{stem}.py", f"{stem}/__init__.py"])


def _list_module_names(node: ast.AST) -> list[str]:
    """Returns the top-level names that `node` imports, unless it is a relative import."""
    match node:
        case ast.Import(names=aliases):
            return [alias.name.partition(".")[0] for alias in aliases]
        case ast.ImportFrom(module=str(module), level=0):
            return [module.partition(".")[0]]
        case _:
            return []
