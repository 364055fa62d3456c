"""Requests for one test on counts."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from compute.options import TwoSided
from schemas.fields import (
    MAX_CELLS,
    MAX_OBSERVATIONS,
    MAX_STRATA,
    SMALLEST,
    Count,
    ManyTables,
    Number,
    Positive,
    Row,
    Score,
    Strata,
    TwoByTwo,
    check_subjects,
    fault,
    items,
)
from schemas.options import OneTest


class BinomialRequest(OneTest):
    successes: Count
    trials: Count
    null_proportion: Annotated[Number, Field(ge=SMALLEST, lt=1)] = 0.5

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.successes > self.trials:
            raise fault(f"There are {self.successes} successes in only {self.trials} trials", "successes")
        return self


class _OneTable(OneTest):
    table: TwoByTwo

    @model_validator(mode="after")
    def _check(self) -> Self:
        (a, b), (c, d) = self.table
        check_subjects(a + b + c + d, "table")
        return self


class TwoByTwoRequest(_OneTable):
    table: TwoByTwo
    """A row of `[events, non-events]` for the treated group, then one for the reference group."""
    null_odds_ratio: Positive = 1.0


class MatchedPairsRequest(_OneTable):
    table: TwoByTwo
    """Pairs by who had the event: `[[both, first only], [second only, neither]]`."""
    two_sided: TwoSided = "central"


class RatesRequest(OneTest):
    events: Row
    """In the treated group, then in the reference group."""
    exposure: Annotated[list[Positive], Field(min_length=2, max_length=2)]
    """Each group's time at risk, in one unit."""
    null_rate_ratio: Positive = 1.0
    two_sided: TwoSided = "central"

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_subjects(sum(self.events), "events")
        return self


class StratifiedRequest(OneTest, ManyTables):
    tables: Strata
    null_odds_ratio: Positive = 1.0


Doses = Annotated[list[Row], items(1, MAX_CELLS // 2)]


class TrendRequest(OneTest):
    table: Doses | None = None
    """A row of `[events, non-events]` for each group."""
    tables: Annotated[list[Doses], items(1, MAX_STRATA)] | None = None
    """In place of `table`, one such table for each stratum."""
    scores: Annotated[list[Score], items(1, MAX_CELLS // 2)] | None = None
    """One for each row. By default 1, 2, 3 and so on."""
    two_sided: TwoSided = "distance"

    @property
    def strata(self) -> list[list[list[int]]]:
        return [self.table] if self.table else self.tables or []

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.table is None) == (self.tables is None):
            raise fault("Give either table or tables, and only one of them", "tables" if self.tables else "table")
        rows = len(self.strata[0])
        for index, table in enumerate(self.strata):
            place = ("tables", index) if self.tables else ("table",)
            if len(table) != rows:
                raise fault(f"This stratum has {len(table)} rows and the first has {rows}", *place)
            check_subjects(sum(map(sum, table)), *place)
        if 2 * rows * len(self.strata) > MAX_OBSERVATIONS:
            raise fault(f"The strata hold more than {MAX_OBSERVATIONS:,} cells in all", "tables")
        if self.scores is not None and len(self.scores) != rows:
            raise fault(f"There are {len(self.scores)} scores for {rows} rows", "scores")
        if any(0 < abs(score) < SMALLEST for score in self.scores or ()):
            raise fault(f"A score other than 0 should be at least {SMALLEST} in size", "scores")
        return self
