import pytest

from service.catalogue import PROCEDURES
from tests.calls import strict_json
from tests.reference import CASES, holds, mismatches


def parameter(case):
    request = case["request"]
    absent = {item["procedure"] for item in request.get("requests", ())} - set(PROCEDURES)
    if request.get("risk_interval") == "exact":
        absent.add("unconditional")
    marks = pytest.mark.xfail(reason=f"needs {', '.join(sorted(absent))}", strict=True) if absent else ()
    return pytest.param(case, id=f"{case['route']}/{case['id']}", marks=marks)


@pytest.mark.parametrize("case", [parameter(case) for case in CASES])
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
