"""The workbench: a static page that uses the public API only."""

from importlib.metadata import distribution
from pathlib import Path

from fastapi import FastAPI, Request, Response
from starlette.staticfiles import StaticFiles

_WORKBENCH = Path(__file__).with_name("workbench")


def add_pages(app: FastAPI) -> None:
    page = StaticFiles(directory=_WORKBENCH)
    # Found through the package's metadata, since importing plotly would slow every start.
    plotly = StaticFiles(directory=str(distribution("plotly").locate_file("plotly/package_data")))

    async def serve(request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        response = await (plotly if name == "plotly.min.js" else page).get_response(name, request.scope)
        # The browser keeps each file and checks its ETag, so an upgrade never mixes old modules with new.
        response.headers["Cache-Control"] = "no-cache"
        return response

    for path in ("/", "/workbench/{name}"):
        app.router.add_route(path, serve, methods=["GET"], include_in_schema=False)
