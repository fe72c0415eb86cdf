"""A plugin's options: the fields of its dataclass, checked against their types."""

import contextlib
import dataclasses
import json
import typing
from collections.abc import Iterator
from dataclasses import MISSING, dataclass
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from armorbench.errors import ArmorbenchError

_CONFIG = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)


@dataclass(frozen=True)
class Option:
    name: str
    type: Any
    default: object  # `MISSING` if the user must set it

    @property
    def required(self) -> bool:
        return self.default is MISSING

    def describe(self) -> dict[str, Any]:
        default = None if self.required else to_json(self.default)
        return {"name": self.name, "type": _type_name(self.type), "required": self.required, "default": default}

    def parse(self, owner: str, value: object) -> object:
        """`value` as this option's type. Text from a command line may also spell JSON, `none` or `a,b,c`."""
        adapter, problems = TypeAdapter(self.type, config=_CONFIG), []
        for reading in _readings(value):
            try:
                return adapter.validate_python(reading)
            except ValidationError as error:
                problems.append(error.errors()[0]["msg"])
        raise ArmorbenchError(f"{owner}.{self.name} cannot be '{value}'. {problems[-1]}.")


def _readings(value: object) -> Iterator[object]:
    if isinstance(value, str):
        if value.lower() == "none":
            yield None
        yield [part.strip() for part in value.split(",")]
        with contextlib.suppress(ValueError):
            yield json.loads(value)
    yield value


def _type_name(hint: Any) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Annotated:
        return _type_name(arguments[0])
    if origin is typing.Literal:
        return " | ".join(map(str, arguments))
    if origin in (tuple, list):
        return f"list of ({_type_name(arguments[0])})" if arguments else "list"
    if arguments:
        return " | ".join(map(_type_name, arguments))
    return "none" if hint is type(None) else getattr(hint, "__name__", str(hint)).lower()


def options_of(plugin: type) -> dict[str, Option]:
    if not dataclasses.is_dataclass(plugin):
        return {}
    hints = typing.get_type_hints(plugin, include_extras=True)
    options = {}
    for field in dataclasses.fields(plugin):
        if field.init:
            default = field.default if field.default_factory is MISSING else field.default_factory()
            options[field.name] = Option(field.name, hints[field.name], default)
    return options


def to_json(value: object) -> Any:
    return to_jsonable_python(value, fallback=repr)
