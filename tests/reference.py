"""Reads the reference cases in tests/cases, and compares an answer with what a case expects.

A case has a `route`, a `request`, its `source`, an optional `status`, and `expect`, which maps JSON pointers to:

    a number                 equal to a relative 1e-9 if a probability, else 1e-7
    text, a boolean, null    equal, where "<missing>" stands for an absent field
    {"printed": "0.1350"}    within one unit of a published figure's last digit
    {"value": x, ...}        within `abs` or `rel` of x
    {"between": [a, b]}      in that closed range
    {"note": code}           a list of notes that has this code
    {"covers": p}            an `exact` block that enumerated p, or whose bounds hold it
"""

import json
import math
from decimal import Decimal
from pathlib import Path

CASES = [
    case
    for path in sorted((Path(__file__).parent / "cases").glob("*.json"))
    for case in json.loads(path.read_text("utf-8"))
]


def lookup(body, pointer):
    try:
        for token in pointer[1:].split("/"):
            body = body[int(token) if isinstance(body, list) else token]
    except (LookupError, TypeError):
        return "<missing>"
    return body


def holds(pointer, found, expected):
    numeric = type(found) in (int, float)
    match expected:
        case None | bool() | str():
            return type(found) is type(expected) and found == expected
        case {"note": code}:
            return code in [note["code"] for note in found]
        case {"covers": p} if found["method"] == "enumeration":
            return holds("/p_value", found["p_value"], p)
        case {"covers": p}:
            low, high = found["p_value_bounds"]
            # One 99% interval in a hundred misses, so a sampled one gets half its width to spare.
            spare = (high - low) / 2 if found["method"] == "monte-carlo" else 1e-9 * p
            return low - spare <= p <= high + spare
        case {"printed": text}:
            return numeric and abs(Decimal(found) - Decimal(text)) <= Decimal(10) ** Decimal(text).as_tuple().exponent
        case {"between": [low, high]}:
            return numeric and low <= found <= high
        case {"value": value}:
            return numeric and math.isclose(
                found, value, rel_tol=expected.get("rel", 0), abs_tol=expected.get("abs", 0)
            )
    probability = pointer.endswith(
        ("/p_value", "/mid_p_value", "/adjusted_p_value", "/p_less", "/p_greater", "/point_probability")
    )
    return numeric and math.isclose(
        found, expected, rel_tol=1e-9 if probability else 1e-7, abs_tol=1e-305 if probability else 1e-10
    )


def mismatches(case, body):
    found = {pointer: lookup(body, pointer) for pointer in case["expect"]}
    return {
        pointer: (found[pointer], expected)
        for pointer, expected in case["expect"].items()
        if not holds(pointer, found[pointer], expected)
    }


def dermatologic_groups():
    """The CDISC pilot's high dose and placebo, as groups for `log-rank`."""
    groups = []
    for arm in json.loads((Path(__file__).parent / "data/dermatologic.json").read_text())["arms"].values():
        subjects = [(int(day), kind) for kind, days in arm.items() for day, count in days.items() for _ in range(count)]
        groups.append({"time": [day for day, _ in subjects], "event": [int(kind == "events") for _, kind in subjects]})
    return groups
