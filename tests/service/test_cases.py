import pytest

from tests.calls import strict_json
from tests.reference import CASES, holds, mismatches


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['route']}/{case['id']}")
def test_reference_case(client, case):
    reply = client.post(f"/v1/{case['route']}", json=case["request"])
    assert reply.status_code == case.get("status", 200)
    assert mismatches(case, strict_json(reply.content)) == {}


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
