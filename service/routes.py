"""The routes of procedures and uploads. FastAPI matches and documents them; a body goes to the lanes as bytes."""

import io
import re
from typing import Annotated, Any

from fastapi import Body, FastAPI
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from schemas import problems
from schemas.problems import ProblemError
from service.execution import Call, refusal
from service.files.uploads import Upload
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


class BytesRoute(APIRoute):
    """A POST that FastAPI documents from the `body` annotation, and does not parse."""

    def __init__(self, name: str, body: Any, lanes: Lanes, limit: int, success: dict[str, Any], **options: Any) -> None:
        def signature(body: Any) -> None:
            """FastAPI reads the request's schema from this."""

        signature.__annotations__["body"] = body
        responses: dict[int | str, dict[str, Any]] = {
            status: {"description": text, **_PROBLEM} for status, text in _REFUSALS.items()
        }
        super().__init__(
            f"/v1/{name}",
            signature,
            methods=["POST"],
            name=name,
            operation_id=re.sub("[-/]", "_", name),
            description=f"{options['summary']}.",
            responses={200: success, **responses},
            **options,
        )
        self._lanes, self._limit = lanes, limit
        self.app = self._serve

    def _call(self, body: bytes, headers: dict[bytes, bytes]) -> Call:
        raise NotImplementedError

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        try:
            body = await self._read(int(headers.get(b"content-length", 0)), receive)
        except ProblemError as error:
            reply = refusal(error)
        else:
            if body is None:
                return
            # Once the body has been read, the next message is the client's leaving.
            if (answer := await self._lanes.run(self._call(body, headers), receive)) is None:
                return
            reply = answer
        length = (b"content-length", b"%d" % len(reply.body))
        await send({"type": "http.response.start", "status": reply.status, "headers": [*reply.headers, length]})
        await send({"type": "http.response.body", "body": reply.body})

    async def _read(self, declared: int, receive: Receive) -> bytes | None:
        """The body, or None if the client has left."""
        body = io.BytesIO()
        while max(declared, body.tell()) <= self._limit:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body.write(message.get("body", b""))
            if not message.get("more_body") and body.tell() <= self._limit:
                return body.getvalue()
        raise ProblemError("too-large", f"The body is over the limit of {self._limit >> 20} MiB.")


class ProcedureRoute(BytesRoute):
    def __init__(self, procedure: Procedure[Any], lanes: Lanes, limit: int) -> None:
        example: Any = {"example": {"summary": "Example", "value": procedure.example}}
        super().__init__(
            procedure.name,
            Annotated[procedure.request, Body(openapi_examples=example)],
            lanes,
            limit,
            {"content": {"text/csv": {"schema": {"type": "string"}}}} if procedure.as_csv else {},
            summary=procedure.summary,
            tags=["Procedures"],
            response_model=procedure.answer,
        )
        self._has_csv = procedure.as_csv is not None

    def _call(self, body: bytes, headers: dict[bytes, bytes]) -> Call:
        return Call(self.name, body, self._has_csv and _prefers_csv(headers.get(b"accept", b"")))


class UploadRoute(BytesRoute):
    def __init__(self, upload: Upload[Any], lanes: Lanes, limit: int) -> None:
        form: Any = Annotated[upload.form, Body(media_type="multipart/form-data")]
        super().__init__(
            upload.name, form, lanes, limit, {}, summary=upload.summary, tags=["Files"], response_model=upload.answer
        )

    def _call(self, body: bytes, headers: dict[bytes, bytes]) -> Call:
        return Call(self.name, body, content_type=headers.get(b"content-type", b""))


class Shortcut:
    """Hands a POST to a procedure straight to its route. FastAPI's own layers would add a fifth to a small request."""

    def __init__(self, app: FastAPI) -> None:
        self.app = app
        self._routes = {route.path: route.app for route in app.routes if isinstance(route, BytesRoute)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self._routes.get(scope["path"], self.app) if scope.get("method") == "POST" else self.app
        await handler(scope, receive, send)
