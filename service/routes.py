"""A procedure's route. FastAPI matches and documents it; its body goes to the lanes as bytes."""

import re
from typing import Annotated, Any

from fastapi import Body, FastAPI
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from schemas import problems
from schemas.problems import ProblemError
from service.execution import Call, refusal
from service.lanes import Lanes
from service.procedure import Procedure

_PROBLEM = {"content": {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}}
_REFUSALS = {
    400: "The body is not JSON",
    413: "The body is too large",
    422: "Invalid input, or too much work",
    503: "Busy",
}
_QUALITY = re.compile(rb";\s*q=([01](?:\.\d*)?)")


def _prefers_csv(accept: bytes) -> bool:
    qualities = {}
    for choice in accept.lower().split(b","):
        quality = _QUALITY.search(choice)
        qualities[choice.partition(b";")[0].strip()] = float(quality[1]) if quality else 1.0
    return qualities.get(b"text/csv", 0) > qualities.get(b"application/json", 0)


class ProcedureRoute(APIRoute):
    def __init__(self, procedure: Procedure[Any], lanes: Lanes, max_body_bytes: int) -> None:
        def signature(body: Any) -> None:
            """FastAPI reads the request's schema from this."""

        example: Any = {"example": {"summary": "Example", "value": procedure.example}}
        signature.__annotations__["body"] = Annotated[procedure.request, Body(openapi_examples=example)]
        responses: dict[int | str, dict[str, Any]] = {
            status: {"description": text, **_PROBLEM} for status, text in _REFUSALS.items()
        }
        if procedure.as_csv:
            responses[200] = {"content": {"text/csv": {"schema": {"type": "string"}}}}
        super().__init__(
            f"/v1/{procedure.name}",
            signature,
            methods=["POST"],
            name=procedure.name,
            operation_id=procedure.name.replace("-", "_"),
            summary=procedure.summary,
            description=f"{procedure.summary}.",
            tags=["Procedures"],
            response_model=procedure.answer,
            responses=responses,
        )
        self._procedure, self._lanes, self._limit = procedure, lanes, max_body_bytes
        self.app = self._serve

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        try:
            body = await self._read(int(headers.get(b"content-length", 0)), receive)
        except ProblemError as error:
            reply = refusal(error)
        else:
            if body is None:
                return
            csv = self._procedure.as_csv is not None and _prefers_csv(headers.get(b"accept", b""))
            # Once the body has been read, the next message is the client's leaving.
            if (answer := await self._lanes.run(Call(self._procedure.name, body, csv), receive)) is None:
                return
            reply = answer
        length = (b"content-length", b"%d" % len(reply.body))
        await send({"type": "http.response.start", "status": reply.status, "headers": [*reply.headers, length]})
        await send({"type": "http.response.body", "body": reply.body})

    async def _read(self, declared: int, receive: Receive) -> bytes | None:
        """The body, or None if the client has left."""
        chunks, size = [], 0
        while max(declared, size) <= self._limit:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            chunks.append(chunk := message.get("body", b""))
            size += len(chunk)
            if not message.get("more_body") and size <= self._limit:
                return b"".join(chunks)
        raise ProblemError("too-large", f"The body is over the limit of {self._limit >> 20} MiB.")


class Shortcut:
    """Hands a POST to a procedure straight to its route. FastAPI's own layers would add a fifth to a small request."""

    def __init__(self, app: FastAPI) -> None:
        self.app = app
        self._routes = {route.path: route.app for route in app.routes if isinstance(route, ProcedureRoute)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self._routes.get(scope["path"], self.app) if scope.get("method") == "POST" else self.app
        await handler(scope, receive, send)
