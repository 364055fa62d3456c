import json
import os
import subprocess
import sys

import pytest

from service.validation.reference import holds, read_cases
from tests.server import free_port


def validate(url, folder, *arguments, **environment):
    command = [sys.executable, "-m", "service", "validate", url, "--report", folder / "report.html", *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_one_changed_value_fails(guarded, tmp_path):
    cases = [case for case in read_cases() if isinstance(case["expect"].get("/exact/p_value"), float)][:3]
    cases[1]["expect"]["/exact/p_value"] *= 1 + 1e-7
    cases[1]["source"] = "<script>"
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    run = validate(guarded.url, tmp_path, "--cases", tmp_path, URNSTAT_API_KEY="first-key")
    assert run.returncode == 1
    assert f"{cases[1]['id']} /exact/p_value" in run.stdout
    assert "2 of 3 cases passed" in run.stdout
    report = (tmp_path / "report.html").read_text("utf-8")
    assert str(cases[1]["expect"]["/exact/p_value"]) in report
    assert not any(text in report for text in ("<script>", "first-key", "PASSED"))


def test_a_service_that_cannot_be_asked_is_no_pass(guarded, tmp_path):
    for url, cause in ((guarded.url, "URNSTAT_API_KEY"), (f"http://127.0.0.1:{free_port()}", "refused")):
        run = validate(url, tmp_path)
        assert (run.returncode, cause in run.stderr) == (2, True)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (0.5 + 1e-8, 0.5),
        (None, 0.5),
        (1, True),
        (0.1352, {"printed": "0.1350"}),
        (3, {"between": [1, 2]}),
        ([], {"note": "degenerate"}),
    ],
)
def test_a_wrong_answer_is_noticed(found, expected):
    assert not holds("/p_value", found, expected)
