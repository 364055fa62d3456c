"""Schemathesis draws valid and invalid requests for every route from the OpenAPI schema."""

import subprocess
import sys

import pytest

from tests.oracle import SEEDS
from tests.server import running

# A request can fit the schema and still be refused, as for more successes than trials, so acceptance is not checked.
# A cancelled job can still be read.
EXCLUDED = "positive_data_acceptance,use_after_free"
# Its threads can go on drawing for minutes after its verdict, so the process does not wait for them.
COMMAND = """
import os, sys
from schemathesis.cli import schemathesis
try:
    schemathesis()
except SystemExit as end:
    sys.stdout.flush()
    os._exit(end.code or 0)
"""


@pytest.fixture
def service():
    """Its own, since the queue of jobs is left full."""
    with running(URNSTAT_API_KEYS="first-key", URNSTAT_WORK_STEPS="200000000", URNSTAT_JOB_STEPS="200000000") as server:
        yield server


def test_no_request_gets_a_500_or_an_answer_outside_the_schema(service, tmp_path):
    command = [sys.executable, "-c", COMMAND, "run", f"{service.url}/openapi.json", "--seed=1"]
    options = [f"--max-examples={SEEDS // 2}", "--phases=examples,fuzzing,stateful", f"--exclude-checks={EXCLUDED}"]
    options += ["--header=Authorization: Bearer first-key", "--suppress-health-check=all", "--workers=2", "--no-shrink"]
    run = subprocess.run(command + options, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-8000:]
    assert " passed" in run.stdout
    assert '"level": "error"' not in service.log.read_text()
