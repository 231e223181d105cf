"""The values that the user sets with `llx plugin config`."""

from wit.exports.toolhost.plugin_v0_1.metadata import ConfigKey
from wit.imports.wasi.config_v0_2_0_rc_1 import store

from . import _runtime


def key(
    name: str, description: str, *, default: str | None = None, required: bool = True
) -> ConfigKey:
    """Declares a key. The host fails a call while a required key has no value or default."""
    return ConfigKey(name, description, required and default is None, default)


def get(key: str) -> str | None:
    """Returns the value of `key`, or `None` if it is unset and has no default."""
    _runtime.require_call(f"config.get({key!r})")
    return store.get(key)


def get_all() -> dict[str, str]:
    """Returns every key that has a value, with the value."""
    _runtime.require_call("config.get_all()")
    return dict(store.get_all())
