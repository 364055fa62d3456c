"""Schemathesis draws valid and invalid requests for every route from the OpenAPI schema."""

import subprocess
import sys
from pathlib import Path

from tests.oracle import SEEDS

# A request can fit the schema and still be refused, as for more successes than trials, so acceptance is not checked.
# A batch takes a bad item and reports it in its place, and a cancelled job can still be read.
EXCLUDED = "positive_data_acceptance,use_after_free"


def test_no_request_gets_a_500_or_an_answer_outside_the_schema(guarded, tmp_path):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{guarded.url}/openapi.json", "--seed=1"]
    options = [f"--max-examples={SEEDS // 6}", "--phases=examples,fuzzing", f"--exclude-checks={EXCLUDED}"]
    options += ["--header=Authorization: Bearer first-key", "--suppress-health-check=all", "--workers=2", "--no-shrink"]
    run = subprocess.run(command + options, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-8000:]
    assert '"level": "error"' not in guarded.log.read_text()
