"""Makes the standard library and ordinary packages work in a component.

A component is a snapshot of the interpreter, which has no files, sockets, TLS or threads. The
modules of this package replace each, and `snapshot` installs them.
"""

# componentize-py mounts each `--python-path` at its index.
PROJECT_DIRECTORY = "/0"
#: Where `llx plugin build` installs the declared dependencies.
PACKAGES_DIRECTORY = f"{PROJECT_DIRECTORY}/build/packages"

#: Whether the build is still importing the plugin.
is_building = True


class BuildError(Exception):
    """The plugin would not work, for the reason in the message."""


def require_call(operation: str) -> None:
    """Raises `BuildError` during the build, which has no host to perform `operation`."""
    if is_building:
        raise BuildError(
            f"{operation} runs on import, which happens once, in the build. Move it into a tool."
        )
