"""The module that componentize-py wraps.

It is imported once, by the build, and every instance starts from a snapshot of
the result. So importing modules and deriving the schemas add no time to a call.
"""

from wit.exports.toolhost import plugin_v0_1 as exports
from wit.exports.toolhost.plugin_v0_1 import metadata, tools

from ._runtime.snapshot import load_plugin

plugin = load_plugin()


@tools.guest
class Tools(exports.Tools):
    def describe(self) -> tools.Description:
        return plugin.description

    def call(self, name: str, arguments: str) -> tools.Output:
        return plugin.call(name, arguments)


@metadata.guest
class Metadata(exports.Metadata):
    def get_declarations(self) -> metadata.Declarations:
        return plugin.declarations
