"""Write a toolhost plugin in Python: a tool is a function with type hints.

    plugin = Plugin("words", "0.1.0")

    @plugin.tool
    def count_words(text: Annotated[str, "The text to count."]) -> int:
        "Counts the words in a text."
        return len(text.split())

The function's name is the tool's name, its docstring is the description, and
its parameters are the schema.
"""

import sys

if sys.platform == "wasi" and sys.version_info[:2] != (3, 15):
    raise ImportError("This SDK needs componentize-py 0.26: pip install componentize-py==0.26.0")

from wit.imports.toolhost.plugin_v0_1 import browser
from wit.imports.toolhost.plugin_v0_1.progress import report as progress

from . import config, decisions, http, need, tools, workspace
from ._plugin import Plugin
from ._result import Failure, Image, Output

__all__ = [
    "Failure",
    "Image",
    "Output",
    "Plugin",
    "browser",
    "config",
    "decisions",
    "http",
    "need",
    "progress",
    "tools",
    "workspace",
]
