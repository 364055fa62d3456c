"""The `urnstat` command."""

import argparse
import logging.config
import os
import signal
import subprocess
import sys
from typing import Any

import uvicorn
from pydantic import ValidationError

from service import VERSION
from service.settings import Settings

logger = logging.getLogger("urnstat")

_LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "loggers": {name: {"handlers": ["stderr"], "level": "INFO", "propagate": False} for name in ("urnstat", "uvicorn")},
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="urnstat", description="Exact inference on discrete data, over HTTP.")
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(dest="command", required=True)
    serve = commands.add_parser("serve", help="run the service")
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    serve.add_argument("--port", type=int, default=8000, help="the port (default: %(default)s)")
    serve.add_argument("--workers", type=int, help="the number of HTTP processes (default: 1)")
    commands.add_parser("compile", help="compile the kernels now, so that the first start is quick")
    return parser


def _compile(settings: Settings) -> None:
    from compute.jit import CACHE_FOLDER
    from service.execution import warm_up

    logger.info("Compiling kernels into %s, unless they are there. That takes up to a minute.", CACHE_FOLDER)
    warm_up(settings)


def main() -> None:
    parser = _parser()
    arguments = parser.parse_args()
    logging.config.dictConfig(_LOGGING)
    # Nothing here gains from a BLAS thread per core, in every process.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if getattr(arguments, "workers", None) is not None:
        os.environ["URNSTAT_WORKERS"] = str(arguments.workers)
    try:
        settings = Settings()
    except ValidationError as error:
        parser.error("; ".join(f"URNSTAT_{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors()))
    if arguments.command == "compile":
        _compile(settings)
        return
    if not 0 <= arguments.port <= 65535:
        parser.error("--port should be from 0 to 65535")
    if settings.workers > 1:
        # Once, before the workers start, or each of them would.
        subprocess.run([sys.executable, "-P", "-m", "service", "compile"], check=True)
    # uvicorn raises the signal again once it has shut down. This makes that a normal exit, with its clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    uvicorn.run(
        "service.app:create_app",
        factory=True,
        host=arguments.host,
        port=arguments.port,
        workers=settings.workers,
        log_config=_LOGGING,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=20,
    )
