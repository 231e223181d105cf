"""Derives the JSON Schema of a tool's arguments and output from type hints.

A parameter's hint is one that `json.loads` already satisfies, so arguments need no conversion.
A return type may also contain dataclasses.
"""

import dataclasses
import inspect
from collections.abc import Callable, Container, Mapping
from types import NoneType
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Required,
    TypeAliasType,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

from ._result import Output

type Schema = dict[str, Any]

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


def derive_parameters_schema(function: Callable[..., object]) -> Schema:
    """A parameter is required unless it has a default."""
    hints = get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters
    for name, parameter in parameters.items():
        is_named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if not is_named or name not in hints:
            raise TypeError(f"{function.__name__}: {name} must be a keyword with a type hint")
    defaults = {name: it.default for name, it in parameters.items() if it.default is not it.empty}
    fields = {name: hints[name] for name in parameters}
    schema = _SchemaBuilder(is_output=False).derive_object(fields, optional=defaults)
    for name, default in defaults.items():
        if default is not None and type(default) in _SCALARS:
            schema["properties"][name]["default"] = default
    return schema


def derive_output_schema(function: Callable[..., object]) -> Schema | None:
    """Returns `None` unless the return type has a schema and is always sent as JSON."""
    hint = get_type_hints(function, include_extras=True).get("return", Any)
    try:
        schema = _SchemaBuilder(is_output=True).derive_schema(hint)
    except TypeError:
        return None
    return None if _allows_string(schema) else schema


def _allows_string(schema: Schema) -> bool:
    if "anyOf" in schema:
        return any(_allows_string(option) for option in schema["anyOf"])
    return schema.get("type") in ("string", None)


@dataclasses.dataclass(frozen=True)
class _SchemaBuilder:
    is_output: bool
    #: The types whose fields are being derived.
    ancestors: tuple[object, ...] = ()

    def derive_object(self, fields: Mapping[str, Any], optional: Container[str]) -> Schema:
        schema = {
            "type": "object",
            "properties": {
                name: self.derive_schema(hint, name in optional) for name, hint in fields.items()
            },
            "required": [name for name in fields if name not in optional],
        }
        # At run time, a returned TypedDict may have more keys than it declares.
        return schema if self.is_output else schema | {"additionalProperties": False}

    def derive_schema(self, hint: Any, is_optional: bool = False) -> Schema:
        origin, arguments = get_origin(hint), get_args(hint)
        if origin is Annotated:
            schema = self.derive_schema(arguments[0], is_optional)
            for item in arguments[1:]:
                schema |= item if isinstance(item, dict) else {"description": str(item)}
            return schema
        if origin in (Required, NotRequired):
            return self.derive_schema(arguments[0], is_optional)
        if origin is Union:
            # The host drops a null argument that the schema rejects, so it need not be allowed.
            omits_null = is_optional and not self.is_output
            options = [
                self.derive_schema(it) for it in arguments if it is not NoneType or not omits_null
            ]
            return options[0] if len(options) == 1 else {"anyOf": options}
        if origin is Literal and len({type(value) for value in arguments}) == 1:
            return self.derive_schema(type(arguments[0])) | {"enum": list(arguments)}
        if origin is list and arguments:
            return {"type": "array", "items": self.derive_schema(arguments[0])}
        if origin is dict and arguments[:1] == (str,):
            return {"type": "object", "additionalProperties": self.derive_schema(arguments[1])}
        if hint in (Any, object):
            return {}
        if hint in _SCALARS:
            return {"type": _SCALARS[hint]}
        if hint in self.ancestors:
            raise TypeError(f"{hint} is recursive, so it has no JSON Schema")
        return _SchemaBuilder(self.is_output, (*self.ancestors, hint))._derive_named_type(
            hint, is_optional
        )

    def _derive_named_type(self, hint: Any, is_optional: bool) -> Schema:
        if isinstance(hint, TypeAliasType):
            return self.derive_schema(hint.__value__, is_optional)
        if is_typeddict(hint):
            fields = get_type_hints(hint, include_extras=True)
            optional = {name for name in fields if _is_optional_key(hint, name, fields[name])}
            return self.derive_object(fields, optional)
        if self.is_output and dataclasses.is_dataclass(hint) and hint is not Output:
            hints = get_type_hints(hint, include_extras=True)
            fields = {field.name: hints[field.name] for field in dataclasses.fields(hint)}
            return self.derive_object(fields, optional=())
        raise TypeError(
            f"{hint} has no JSON Schema; use str, int, float, bool, Literal, list[T], "
            "dict[str, T], a TypedDict or a union of them"
        )


def _is_optional_key(typed_dict: Any, name: str, hint: Any) -> bool:
    """Where annotations are strings, `__optional_keys__` misses the qualifiers."""
    origin = get_origin(hint)
    if origin is Annotated:
        return _is_optional_key(typed_dict, name, get_args(hint)[0])
    return origin is NotRequired or (
        origin is not Required and name in typed_dict.__optional_keys__
    )
