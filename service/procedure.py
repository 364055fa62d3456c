"""What declares a procedure. Its route, its OpenAPI entry, `batch` and `/v1/procedures` all read the declaration."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from compute.budget import Budget
from schemas.problems import ProblemError
from schemas.wire import Answer, as_json
from service import VERSION

Request = TypeVar("Request", bound=BaseModel)
MAX_ANSWER_BYTES = 64 << 20


@dataclass(frozen=True)
class Procedure(Generic[Request]):
    name: str
    summary: str
    request: type[Request]
    compute: Callable[[Request, Budget], Mapping[str, Any]]
    example: dict[str, Any]
    answer: type = Answer
    as_csv: Callable[[Mapping[str, Any]], bytes] | None = None
    as_json: Callable[[Mapping[str, Any]], bytes] = as_json

    def run(self, request: Request, budget: Budget) -> dict[str, Any]:
        return {"procedure": self.name, "version": VERSION, **self.compute(request, budget)}


def too_much_work() -> ProblemError:
    return ProblemError(
        "too-much-work",
        "The answer would take more work or memory than this request is allowed. A job, at /v1/jobs, is allowed more "
        'than a direct request. With method "auto" or "monte-carlo", and samples left unset, a test gives what fits. '
        "Otherwise ask for fewer tests or terms at once.",
    )


def check_answer_size(size: int) -> None:
    if size > MAX_ANSWER_BYTES:
        raise ProblemError(
            "too-much-work", f"The answer would pass {MAX_ANSWER_BYTES >> 20} MiB. Send fewer tests at once."
        )
