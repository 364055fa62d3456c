import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def check_shortened(shown, whole):
    if isinstance(shown, dict):
        for name, value in shown.items():
            check_shortened(value, whole[name])
    else:
        assert whole == (pytest.approx(shown, rel=5e-4) if isinstance(shown, float) else shown)


@pytest.mark.parametrize("page", ["README.md", "docs/imprecise.md"])
def test_the_example_gives_the_answer_shown(client, page):
    text = (ROOT / page).read_text("utf-8")
    path, body = re.search(r"curl .*:8000(\S+) .* -d '(.*)'", text).groups()
    shown = json.loads(re.search(r"```json\n(.*?)```", text, re.DOTALL)[1])
    check_shortened(shown, client.post(path, content=body).json())
