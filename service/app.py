"""The application: the procedures' routes, the probes and the documentation."""

import asyncio
import contextlib
import logging
import signal
from collections.abc import AsyncIterator
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException
from typing_extensions import TypedDict

from schemas.problems import Problem, ProblemError
from schemas.wire import EXTENDED_SCHEMA
from service import VERSION
from service.catalogue import PROCEDURES
from service.execution import refusal
from service.files.uploads import UPLOADS
from service.lanes import Lanes
from service.pages import add_pages
from service.routes import ProcedureRoute, Shortcut, UploadRoute
from service.settings import Settings

logger = logging.getLogger("urnstat")


class Health(TypedDict):
    status: str


class Listing(TypedDict):
    """A procedure, with a body that can be posted to its path."""

    name: str
    path: str
    summary: str
    example: dict[str, Any]


def _response(error: ProblemError) -> Response:
    status, headers, body = refusal(error)
    return Response(body, status, {name.decode(): value.decode() for name, value in headers})


async def _routing_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code != 405:
        return _response(
            ProblemError("not-found", "There is nothing at this path. GET /v1/procedures lists the procedures.")
        )
    allowed = (error.headers or {}).get("Allow", "GET, HEAD")
    response = _response(ProblemError("method-not-allowed", f"This path takes {allowed}."))
    response.headers["Allow"] = allowed
    return response


def _stop_on_failure(start: asyncio.Task[None]) -> None:
    if not start.cancelled() and start.exception():
        logger.error("The service could not start.", exc_info=start.exception())
        signal.raise_signal(signal.SIGTERM)


def create_app() -> Shortcut:
    settings = Settings()
    lanes = Lanes(settings)

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        start = asyncio.create_task(lanes.start())
        start.add_done_callback(_stop_on_failure)
        yield
        start.cancel()
        await lanes.close()

    app = FastAPIOffline(
        title="urnstat",
        summary="Exact inference on discrete data",
        version=VERSION,
        redoc_url=None,
        lifespan=lifespan,
        exception_handlers={HTTPException: _routing_error},
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        # Nothing about a request leaves the process, whatever OpenTelemetry variables the host has set.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.router.routes += [ProcedureRoute(each, lanes, settings.max_body_mb << 20) for each in PROCEDURES.values()]
    app.router.routes += [UploadRoute(each, lanes, settings.max_upload_mb << 20) for each in UPLOADS.values()]

    @app.get("/v1/procedures", tags=["Service"], summary="Each procedure, with an example")
    async def procedures() -> list[Listing]:
        return [
            {"name": name, "path": f"/v1/{name}", "summary": each.summary, "example": each.example}
            for name, each in PROCEDURES.items()
        ]

    @app.get("/healthz", tags=["Service"], summary="The process is alive")
    async def healthz() -> Health:
        return {"status": "alive"}

    @app.get(
        "/readyz",
        tags=["Service"],
        summary="No request will wait for compilation",
        response_model=Health,
        responses={503: {"description": "Not yet"}},
    )
    async def readyz() -> Health | Response:
        return (
            {"status": "ready"}
            if lanes.ready.is_set()
            else _response(ProblemError("busy", "The kernels are being compiled or loaded."))
        )

    add_pages(app)
    _complete_schema(app)
    return Shortcut(app)


def _complete_schema(app: FastAPI) -> None:
    """Adds what FastAPI cannot see: the form of errors, and infinities as strings."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        schema = generate()
        problem = TypeAdapter(Problem).json_schema(ref_template="#/components/schemas/{model}")
        schema["components"]["schemas"] |= {**problem.pop("$defs"), "Problem": problem, "Extended": EXTENDED_SCHEMA}
        return schema

    app.openapi = openapi  # type: ignore[method-assign]
