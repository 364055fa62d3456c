"""The field types that requests share, and their limits."""

import functools
import itertools
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, WithJsonSchema, model_validator
from pydantic_core import PydanticCustomError, core_schema

from compute.jit import Ints

MAX_SUBJECTS = 10**12
MAX_CELLS = 10_000
MAX_STRATA = 10_000
MAX_OBSERVATIONS = 1_000_000
MAX_BATCH_ITEMS = 10_000
MAX_SCREEN_TABLES = 200_000
MAX_SAMPLES = 10**7
# Products of a few of these stay far inside a double's range.
SMALLEST, LARGEST = 1e-50, 1e50


def whole_number(least: int, greatest: int) -> tuple[GetPydanticSchema, WithJsonSchema]:
    """Takes 3 and 3.0, and refuses 3.5, true and "3", without a call into Python."""
    number = core_schema.float_schema(strict=True, allow_inf_nan=False, ge=least, le=greatest)
    schema = core_schema.chain_schema([number, core_schema.int_schema()])
    return GetPydanticSchema(lambda *_: schema), WithJsonSchema(
        {"type": "integer", "minimum": least, "maximum": greatest}
    )


Count = Annotated[int, *whole_number(0, MAX_SUBJECTS)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Positive = Annotated[Number, Field(ge=SMALLEST, le=LARGEST)]
Score = Annotated[Number, Field(ge=-LARGEST, le=LARGEST)]
Flag = Annotated[bool, Field(strict=True)]
Name = Annotated[str, Field(strict=True, max_length=500)]
Row = Annotated[list[Count], Field(min_length=2, max_length=2)]
TwoByTwo = Annotated[list[Row], Field(min_length=2, max_length=2)]


def items(least: int, most: int, description: str | None = None) -> Any:
    """A list that may be long.

    Only its first bad item is reported, so that a body of errors costs no more than a good one.
    """
    return Field(min_length=least, max_length=most, fail_fast=True, description=description)


Strata = Annotated[list[TwoByTwo], items(1, MAX_STRATA, "One 2×2 table for each stratum.")]


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


def fault(message: str, *place: str | int) -> PydanticCustomError:
    """An error that a model's own check finds, at a place within that model."""
    return PydanticCustomError("fault", "{message}", {"message": message, "place": place})


def check_subjects(subjects: int, *place: str | int) -> None:
    if subjects > MAX_SUBJECTS:
        raise fault(f"The counts add up to {subjects:,}, and the limit is {MAX_SUBJECTS:,}", *place)


class ManyTables(Model):
    """A request with a list of 2×2 tables."""

    tables: list[TwoByTwo]

    @functools.cached_property
    def cells(self) -> Ints:
        """A row of a, b, c, d for each table."""
        flatten = itertools.chain.from_iterable
        return np.fromiter(flatten(flatten(self.tables)), np.int64, 4 * len(self.tables)).reshape(-1, 4)

    @model_validator(mode="after")
    def _check_each_table(self) -> Self:
        if self.cells.max(initial=0) > MAX_SUBJECTS // 4:
            sizes = self.cells.sum(axis=1)
            check_subjects(int(sizes.max()), "tables", int(sizes.argmax()))
        return self
