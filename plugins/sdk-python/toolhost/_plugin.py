"""Adapts typed functions to the exports of the WIT world."""

import inspect
import json
import sys
import traceback
from collections.abc import Callable, Iterable
from types import CoroutineType

from componentize_py_types import Err
from wit.exports.toolhost.plugin_v0_1 import metadata, tools

from . import _schema
from ._result import Failure, to_output
from ._runtime import PROJECT_DIRECTORY, import_errors
from ._runtime.finalization import finalize_call
from .need import DeclaredNeed, Need


class Plugin:
    """A set of tools. The build looks for one named `plugin` in `plugin.py`.

    With `stateful`, the module's globals persist between calls.
    """

    def __init__(
        self,
        name: str,
        version: str,
        *,
        needs: Iterable[Need] = (),
        config: Iterable[metadata.ConfigKey] = (),
        stateful: bool = False,
    ) -> None:
        needs = list(needs)
        described_needs = [need for need in needs if not isinstance(need, DeclaredNeed)]
        self.description = tools.Description(name, version, [], described_needs, stateful)
        self.declarations = metadata.Declarations(
            list(config), DeclaredNeed.STORAGE in needs, DeclaredNeed.TOOLS in needs, []
        )
        self._functions: dict[str, Callable[..., object]] = {}

    def tool[Function: Callable[..., object]](self, function: Function) -> Function:
        """Offers a function, which may be async, to the model, and returns it unchanged."""
        name = function.__name__
        parameters = json.dumps(_schema.derive_parameters_schema(function))
        self.description.tools.append(tools.Tool(name, inspect.getdoc(function) or "", parameters))
        if schema := _schema.derive_output_schema(function):
            self.declarations.output_schemas.append(metadata.OutputSchema(name, json.dumps(schema)))
        self._functions[name] = function
        return function

    def call(self, name: str, arguments: str) -> tools.Output:
        """Runs a tool for the host. Any exception but `Err` would crash the instance."""
        try:
            return to_output(self._run_tool(name, arguments))
        except Failure as failure:
            message, state = str(failure), failure.state
        except BaseException as error:
            print(_format_traceback(error), end="", file=sys.stderr)
            message, state = _format_error(error), None
        raise Err(tools.Failure(message.encode(errors="backslashreplace").decode(), state))

    def _run_tool(self, name: str, arguments: str) -> object:
        try:
            value = self._functions[name](**json.loads(arguments))
            if isinstance(value, CoroutineType):
                # The runtime must replace `socket` and `ssl` before this is first imported.
                import asyncio

                return asyncio.run(value)
            return value
        finally:
            finalize_call(is_stateful=self.description.stateful)


def _format_traceback(error: BaseException) -> str:
    """Returns the traceback of `error`, with paths relative to the project."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    try:
        lines = traceback.format_exception(type(error), error, frames)
    except ImportError:  # For a missing module, `traceback` imports its parent package again.
        lines = traceback.format_tb(frames)
    return "".join(lines).replace(f'File "{PROJECT_DIRECTORY}/', 'File "')


def _format_error(error: BaseException) -> str:
    # Asynchronous clients wrap an error in others that have no message.
    causes = import_errors.list_causes(error)
    message = import_errors.explain_error(error) or next(filter(None, map(str, causes)), "")
    return f"{type(error).__name__}: {message}".removesuffix(": ")
