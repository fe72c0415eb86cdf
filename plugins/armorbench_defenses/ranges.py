"""The ranges that options are checked against."""

from typing import Annotated

from pydantic import Field

Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
CropSide = Annotated[int, Field(ge=64, le=1024, multiple_of=32)]
Share = Annotated[float, Field(ge=0, le=1)]
PatchArea = Annotated[float, Field(gt=0, le=1)]
Length = Annotated[float, Field(ge=0.1, le=16)]  # of a training, in budgets
