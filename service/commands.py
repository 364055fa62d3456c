"""What `urnstat serve`, `worker` and `compile` do. Each imports only what it needs."""

import asyncio
import contextlib
import ipaddress
import os
import signal
import subprocess
import sys
import tempfile

import uvicorn

from compute.jit import CACHE_FOLDER
from service.logs import logger
from service.settings import Settings


def compile_ahead(settings: Settings) -> None:
    from service.execution import warm_up

    logger.info("Compiling kernels into %s, unless they are there. That takes about a minute.", CACHE_FOLDER)
    warm_up(settings)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def warn_if_open(settings: Settings, host: str) -> None:
    if not settings.api_keys and not _is_loopback(host):
        logger.warning("No API keys are set: anyone who can reach %s can use this service. Set URNSTAT_API_KEYS.", host)


def serve(settings: Settings, host: str, port: int) -> None:
    warn_if_open(settings, host)
    logger.info(
        "Memory is bounded by %d MiB, with a pool of %d.", settings.bound_mb(settings.children), settings.children
    )
    # uvicorn raises the signal again once it has shut down. This makes that a normal exit, with its clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with contextlib.ExitStack() as stack:
        os.environ.pop("PROMETHEUS_MULTIPROC_DIR", None)
        if settings.workers > 1:
            # Once, before the workers start, or each of them would.
            subprocess.run([sys.executable, "-P", "-m", "service", "compile"], check=True)
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(tempfile.TemporaryDirectory(prefix="urnstat-"))
        uvicorn.run(
            "service.app:create_app",
            factory=True,
            host=host,
            port=port,
            workers=settings.workers,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=20,
        )


def work(settings: Settings) -> None:
    from service.jobs.consumer import tend_jobs
    from service.jobs.desk import Desk
    from service.workers.nursery import Nursery

    async def warm(nursery: Nursery) -> None:
        await nursery.start()
        logger.info("Ready for jobs.")

    async def run() -> None:
        nursery = Nursery()
        task = asyncio.create_task(tend_jobs(settings, Desk(settings), nursery, settings.job_slots or 1, warm(nursery)))
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        try:
            with contextlib.suppress(asyncio.CancelledError):
                await task
        finally:
            await nursery.close()

    asyncio.run(run())
