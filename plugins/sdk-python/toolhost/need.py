"""Permissions that a plugin requests. Only the user can grant them."""

from enum import Enum, auto

from wit.exports.toolhost.plugin_v0_1 import tools as interface


class DeclaredNeed(Enum):
    """A need that the WIT has in `metadata`, and not in `tools`."""

    STORAGE = auto()
    TOOLS = auto()


Need = interface.Need | DeclaredNeed


def http(origin: str) -> Need:
    """Requests to an origin, such as `https://api.example.com` or `{base_url}`."""
    return interface.Need_Http(origin)


def secret(variable: str, origin: str, header: str | None = None) -> Need:
    """A credential that the host adds to requests, as a bearer token or in `header`."""
    return interface.Need_Secret(interface.Secret(variable, origin, header))


def read(folder: str) -> Need:
    """Reading below the directory `folder`."""
    return interface.Need_Read(folder)


def write(folder: str) -> Need:
    """Reading and writing below the directory `folder`."""
    return interface.Need_Write(folder)


def env(variable: str) -> Need:
    """The value of an environment variable."""
    return interface.Need_Env(variable)


def workspace() -> Need:
    """The files of the task's workspace, through `toolhost.workspace`."""
    return interface.Need_Workspace()


def decisions() -> Need:
    """Querying the decision model, through `toolhost.decisions`."""
    return interface.Need_Decisions()


def browser() -> Need:
    """Driving a browser, through `toolhost.browser`."""
    return interface.Need_Browser()


def storage() -> Need:
    """The private directory `/data`, which persists between runs."""
    return DeclaredNeed.STORAGE


def tools() -> Need:
    """Calling the other tools of the run, through `toolhost.tools`."""
    return DeclaredNeed.TOOLS
