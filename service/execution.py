"""Request bytes in, response bytes out. The event loop and the pool's children both run this."""

import codecs
import contextlib
import time
from collections.abc import Callable
from typing import NamedTuple

from pydantic import ValidationError

from compute import cache
from compute.budget import Budget, InterruptionError, TooMuchWorkError
from compute.jit import compile_kernels
from schemas import problems
from schemas.problems import ProblemError, from_validation
from schemas.wire import as_json
from service.catalogue import PROCEDURES
from service.files.confinement import confined
from service.files.uploads import UPLOADS
from service.logs import internal_error
from service.procedure import check_answer_size, too_much_work
from service.settings import Settings

# A parsed list or object takes some hundred bytes, however short its text. Every valid request is under these.
_MAX_CONTAINERS = 1_010_000
_MAX_VALUES = 3_010_000
_MAX_FIELDS = 1_500_000


class Call(NamedTuple):
    route: str  # The path after /v1/.
    body: bytes
    csv: bool = False
    content_type: bytes = b""  # Of an upload.


class Reply(NamedTuple):
    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes


def refusal(error: ProblemError) -> Reply:
    headers = [(b"content-type", problems.MEDIA_TYPE.encode())]
    if error.problem["code"] == "busy":
        headers.append((b"retry-after", b"1"))
    return Reply(error.problem["status"], headers, as_json(error.problem))


def execute(call: Call, budget: Budget) -> Reply:
    """Raises nothing but InterruptionError."""
    try:
        return (_read_files if call.route in UPLOADS else _answer)(call, budget)
    except InterruptionError:
        raise
    except ProblemError as error:
        return refusal(error)
    except ValidationError as error:
        return refusal(from_validation(error))
    except TooMuchWorkError:
        return refusal(too_much_work())
    except Exception as error:
        return refusal(internal_error(error))


def _answer(call: Call, budget: Budget) -> Reply:
    procedure, body = PROCEDURES[call.route], call.body.removeprefix(codecs.BOM_UTF8)
    if len(body) > _MAX_CONTAINERS and (
        body.count(b"[") + body.count(b"{") > _MAX_CONTAINERS
        or body.count(b",") > _MAX_VALUES
        or body.count(b'":') > _MAX_FIELDS
    ):
        limits = f"{_MAX_CONTAINERS:,} lists and objects, {_MAX_FIELDS:,} fields or {_MAX_VALUES:,} values"
        raise ProblemError("too-large", f"The body holds more than {limits}.")
    request = procedure.request.model_validate_json(body)
    start = time.perf_counter()
    result = procedure.run(request, budget)
    milliseconds = (time.perf_counter() - start) * 1000
    if call.csv and procedure.as_csv:
        media_type, content = b"text/csv; charset=utf-8", procedure.as_csv(result)
    else:
        media_type, content = b"application/json", as_json(result)
    check_answer_size(len(content))
    timing = b"compute;dur=%.3f, cache;desc=%s" % (
        milliseconds,
        b"hit" if budget.hits and not budget.misses else b"miss",
    )
    return Reply(200, [(b"content-type", media_type), (b"server-timing", timing)], content)


def _read_files(call: Call, budget: Budget) -> Reply:
    if budget.trial:
        raise budget.refusal()
    content = confined(lambda: as_json(UPLOADS[call.route].run(call.body, call.content_type)), budget)
    return Reply(200, [(b"content-type", b"application/json")], content)


def full_budget(settings: Settings) -> Budget:
    return Budget(settings.work_steps, settings.work_mb << 20)


def warm_up(settings: Settings, budget: Callable[[], Budget] | None = None) -> None:
    """Readies this process: compiles or loads the kernels, runs each example that fits, and sizes the cache."""
    compile_kernels()
    for procedure in PROCEDURES.values():
        with contextlib.suppress(InterruptionError):
            execute(Call(procedure.name, as_json(procedure.example)), budget() if budget else full_budget(settings))
    cache.resize(settings.cache_bytes)
