import json
import re
from pathlib import Path

import pytest

README = (Path(__file__).parents[2] / "README.md").read_text("utf-8")


def check_shortened(shown, whole):
    if isinstance(shown, dict):
        for name, value in shown.items():
            check_shortened(value, whole[name])
    else:
        assert whole == (pytest.approx(shown, rel=5e-4) if isinstance(shown, float) else shown)


def test_the_example_gives_the_answer_shown(client):
    path, body = re.search(r"curl .*:8000(\S+) .* -d '(.*)'", README).groups()
    shown = json.loads(re.search(r"```json\n(.*?)```", README, re.DOTALL)[1])
    check_shortened(shown, client.post(path, content=body).json())
