"""Runs `urnstat serve` on a free loopback port."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil


class Server(NamedTuple):
    url: str
    client: httpx.Client
    process: subprocess.Popen
    log: Path

    def children(self):
        return [
            child for child in psutil.Process(self.process.pid).children(True) if "service.child" in child.cmdline()
        ]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


@contextlib.contextmanager
def running(*arguments, command=("-m", "service", "serve"), probe="/readyz", python=sys.executable, **environment):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with tempfile.NamedTemporaryFile() as log, httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
        process = subprocess.Popen(
            [python, *command, "--port", str(port), *arguments], env=os.environ | environment, stdout=log, stderr=log
        )

        def answers():
            assert process.poll() is None, Path(log.name).read_text()
            with contextlib.suppress(httpx.TransportError):
                return client.get(probe).is_success

        try:
            wait_for(answers)
            yield Server(url, client, process, Path(log.name))
        finally:
            process.terminate()
            process.wait(60)
