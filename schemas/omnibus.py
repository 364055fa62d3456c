"""Requests for tests that have no direction, and for the report that is built on them."""

from typing import Annotated, Self

from pydantic import model_validator

from compute.options import TableStatistic
from schemas.fields import (
    MAX_CELLS,
    Count,
    ManyTables,
    Positive,
    Strata,
    check_subjects,
    fault,
    items,
)
from schemas.options import AnyTest, OneTest


class ContingencyRequest(AnyTest):
    table: Annotated[list[Annotated[list[Count], items(1, MAX_CELLS)]], items(1, MAX_CELLS)]
    """Rows of counts, all of one length."""
    statistic: TableStatistic = "fisher"
    """What orders the tables: their probability, or one of two chi-squares."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        width = len(self.table[0])
        for index, row in enumerate(self.table):
            if len(row) != width:
                raise fault(f"This row has {len(row)} counts and the first has {width}", "table", index)
        if width * len(self.table) > MAX_CELLS:
            raise fault(f"The table has {width * len(self.table):,} cells, and the limit is {MAX_CELLS:,}", "table")
        check_subjects(sum(map(sum, self.table)), "table")
        return self


class HomogeneityRequest(AnyTest, ManyTables):
    tables: Strata
    centre_odds_ratio: Positive | None = None
    """Where the `urn` test takes its moments. By default, at the conditional estimate of the common odds ratio."""


class ConfoundingRequest(OneTest, ManyTables):
    tables: Strata

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_subjects(int(self.cells.sum()), "tables")
        return self
