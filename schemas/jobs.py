"""A job, as a client sees it."""

from typing import Any, Literal

from typing_extensions import TypedDict

from schemas.problems import Problem

Status = Literal["queued", "running", "done", "failed", "cancelled"]


class Submitted(TypedDict):
    id: str
    status: Status


class JobAnswer(Submitted):
    """`progress` is an estimate from 0 to 1. `result` is the procedure's answer once the job is done."""

    progress: float
    result: dict[str, Any] | None
    error: Problem | None
