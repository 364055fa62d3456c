"""The options that requests share."""

from typing import Annotated

from pydantic import Field

from compute.options import Alternative, Interval, Method, TwoSided
from schemas.fields import MAX_SAMPLES, Flag, Model, Number, whole_number


class Sides(Model):
    alternative: Alternative = "two-sided"
    """`greater` means that the statistic is large. A one-sided alternative gives one-sided intervals."""
    two_sided: TwoSided = "probability"
    """Which outcomes count as at least as extreme as the observed one."""
    conf_level: Annotated[Number, Field(ge=1e-20, lt=1)] = 0.95
    """The confidence level of every interval."""


class OneTest(Sides):
    interval: Interval = "central"
    """The exact interval inverts the two one-sided tests, their mid-p forms, or the two-sided test in use."""
    method: Method = "auto"
    """`exact` is refused past the work limit, where `auto` gives what it can."""
    seed: Annotated[int, *whole_number(0, 2**53 - 1)] = 0
    """For Monte Carlo."""
    samples: Annotated[int, *whole_number(1, MAX_SAMPLES)] = 100_000
    """For Monte Carlo."""
    include_distribution: Flag = False
    """Adds the null distribution of the statistic, for plots."""
