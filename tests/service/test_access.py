"""Keys, origins, policies, metrics and logs, on a service with two workers."""

import json
import logging
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from service.commands import warn_if_open
from service.settings import Settings
from tests.server import wait_for

TABLE = {"table": [[7654321, 2], [3, 4]]}
SECOND = {"Authorization": "bearer second-key"}


@pytest.fixture
def anyone(guarded):
    """With a new connection each time, so that both workers are reached."""
    limits = httpx.Limits(max_keepalive_connections=0)
    with httpx.Client(base_url=guarded.url, trust_env=False, limits=limits, timeout=60) as client:
        yield client


@pytest.mark.parametrize("key", [None, "Bearer", "Bearer first", "Bearer first-key,", "Basic first-key", "first-key"])
def test_all_but_probes_and_pages_need_a_key(anyone, key):
    headers = {"Authorization": key} if key else {}
    for path, operations in anyone.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            reply = anyone.request(method, path, headers=headers)
            assert (reply.status_code == 401) == bool(operation["security"]) == (path not in ("/healthz", "/readyz"))
    reply = anyone.get("/workbench/%2e%2e/v1/procedures", headers=headers)
    assert (reply.json()["code"], reply.headers["www-authenticate"]) == ("unauthorized", "Bearer")


def test_a_job_belongs_to_its_key(guarded):
    job = guarded.client.post("/v1/jobs", json={"procedure": "two-by-two", **TABLE}).headers["location"]
    assert guarded.client.get(job, headers=SECOND).status_code == 404
    assert guarded.client.delete(job, headers=SECOND).status_code == 404
    wait_for(lambda: guarded.client.get(job).json()["status"] == "done")
    assert guarded.client.get("/v1/jobs/format").status_code == 404


def test_only_listed_origins_may_call(anyone, client):
    def allowed(caller, origin):
        asked = {
            "Origin": origin,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization,content-type",
        }
        replies = (
            caller.options("/v1/two-by-two", headers=asked),
            caller.post("/v1/two-by-two", headers={"Origin": origin}),
        )
        return [reply.headers.get("access-control-allow-origin") for reply in replies]

    assert allowed(anyone, "https://board.example") == ["https://board.example"] * 2
    assert allowed(anyone, "https://other.example") == allowed(client, "https://board.example") == [None, None]


@pytest.mark.parametrize("page", ["/", "/docs", "/workbench/index.html"])
def test_pages_have_a_policy_that_allows_no_other_script(anyone, page):
    policy = anyone.get(page).headers["content-security-policy"]
    assert "default-src 'self'" in policy
    assert "unsafe" not in policy.partition("script-src")[2]


@pytest.mark.parametrize(
    ("host", "keys", "warned"),
    [("0.0.0.0", "", True), ("0.0.0.0", "k", False), ("::1", "", False), ("localhost", "", False)],
)
def test_an_open_service_says_so(caplog, host, keys, warned):
    with caplog.at_level(logging.WARNING):
        warn_if_open(Settings(api_keys=keys), host)
    assert ("anyone who can reach" in caplog.text) == warned


def scrape(client):
    families = text_string_to_metric_families(client.get("/metrics", headers=SECOND).text)
    return Counter(
        {(each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples}
    )


def test_metrics_add_up_over_the_workers(anyone):
    before = scrape(anyone)
    sampled = {"procedure": "contingency", "table": [[3, 1, 2], [1, 4, 2]], "method": "monte-carlo"}
    with ThreadPoolExecutor(8) as threads:
        list(
            threads.map(
                lambda _: anyone.post("/v1/two-by-two", json={"table": [[81, 2], [3, 94]]}, headers=SECOND), range(40)
            )
        )
    anyone.post("/v1/batch", json={"requests": [sampled] * 2}, headers=SECOND)
    anyone.post("/v1/two-by-two", json={}, headers=SECOND)
    wait_for(lambda: (scrape(anyone) - before)["urnstat_request_seconds_count", "/v1/two-by-two"] == 41, 10)
    for after in [scrape(anyone) for _ in range(4)]:
        rise = after - before
        assert [rise["urnstat_requests_total", "/v1/two-by-two", status] for status in ("200", "422")] == [40, 1]
        assert [rise["urnstat_tests_total", method] for method in ("enumeration", "monte-carlo")] == [40, 2]
        assert 38 <= rise["urnstat_cache_requests_total", "hit"] <= 40
        assert rise["urnstat_cache_bytes",] > 0
        assert (after["urnstat_queue_depth",], after["urnstat_job_store_up",]) == (0, 1)


def test_the_log_is_json_with_ids_and_no_data(guarded):
    own = "0af7651916cd43dd8448eb211c80319c"
    replies = [
        guarded.client.post("/v1/two-by-two", json=TABLE, headers={"X-Request-ID": own}),
        guarded.client.post("/v1/two-by-two", json={"table": "7654321"}, headers={"X-Request-ID": 'subject "7654321"'}),
        guarded.client.get("/subject-7654321?id=7654321"),
    ]
    ids = [reply.headers["x-request-id"] for reply in replies]
    wait_for(lambda: all(each in guarded.log.read_text() for each in ids))
    lines = {line.get("request_id"): line for line in map(json.loads, guarded.log.read_text().splitlines())}
    assert [(lines[each]["route"], lines[each]["status"]) for each in ids] == [
        ("/v1/two-by-two", 200),
        ("/v1/two-by-two", 422),
        ("other", 404),
    ]
    assert ids[0] == own
    assert not any(secret in guarded.log.read_text() for secret in ("7654321", "first-key"))


@pytest.mark.parametrize(
    ("path", "key", "status"),
    [("screen", "first-key", b"413"), ("screen", "no", b"401"), ("nothing", "first-key", b"404")],
)
def test_an_endless_body_is_cut_off(guarded, path, key, status):
    head = f"POST /v1/{path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {key}\r\nTransfer-Encoding: chunked\r\n\r\n"
    with (
        socket.create_connection(("127.0.0.1", int(guarded.url.rpartition(":")[2])), timeout=30) as connection,
        ThreadPoolExecutor() as threads,
    ):
        connection.sendall(head.encode())
        answer = threads.submit(connection.recv, 12)

        def send_without_end():
            while True:
                connection.sendall(b"10000\r\n" + b" " * 0x10000 + b"\r\n")

        with pytest.raises(ConnectionError):
            send_without_end()
        assert answer.result() == b"HTTP/1.1 " + status
