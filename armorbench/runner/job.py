"""What to run."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from armorbench.errors import ArmorbenchError, unknown
from armorbench.protocol import PATCH_AREA


def _names(value: Any) -> Any:
    """Take `"a, b"` as well as `["a", "b"]`, without repeats."""
    items = [value] if isinstance(value, str) else value
    if not (isinstance(items, list | tuple) and all(isinstance(item, str) for item in items)):
        return value
    return tuple(dict.fromkeys(name.strip() for item in items for name in item.split(",") if name.strip()))


def _classes(value: Any) -> Any:
    return _names([*map(str, value)] if isinstance(value, list | tuple) else str(value))


NameOrPath = Annotated[
    str, BeforeValidator(lambda value: str(value.absolute()) if isinstance(value, Path) else value), Field(min_length=1)
]
Names = Annotated[tuple[str, ...] | list[str] | str, BeforeValidator(_names), Field(min_length=1)]


class Job(BaseModel):
    """One defense x attack matrix, on one site with one detector."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    site: NameOrPath = "demo"
    detector: NameOrPath = "yolov3-r18"
    classes: Annotated[tuple[str, ...] | list[str] | str, BeforeValidator(_classes)] = ()  # by name or id
    scale: float | None = Field(default=None, gt=0, le=16)  # by default, as the detector needs
    defenses: Names = ("armor",)
    attacks: Names = ("on-da",)  # `clean` is always scored too
    baseline: bool = True  # also score the undefended detector, as a last row
    budget: str = "quick"
    patch_area: float = Field(default=PATCH_AREA, ge=0.01, le=1)
    train_frames: int | None = Field(default=None, ge=1)  # by default, as the budget says
    test_frames: int | None = Field(default=None, ge=1)
    split: Literal["test", "validation"] = "test"  # the frames to score; choose settings on `validation`
    condition: str = "none"
    seed: int = 0
    device: str | None = None
    options: dict[str, dict[str, Any]] = {}  # by plugin name
    variants: dict[str, dict[str, Any]] = {}  # new names: `of` is a defense or an attack, and the rest its options

    @model_validator(mode="wrap")
    @classmethod
    def _explain(cls, values: Any, validate: Callable[[Any], "Job"]) -> "Job":
        for name in values if isinstance(values, dict) else ():
            if name not in cls.model_fields:
                raise unknown("setting", name, cls.model_fields)
        try:
            return validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            setting = str(first["loc"][0]).replace("_", " ")
            raise ArmorbenchError(f"The {setting} cannot be {first['input']!r}. {first['msg']}.") from None
