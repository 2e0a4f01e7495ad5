import http.client
import json
import time
from urllib.parse import urlsplit

import psutil

from tests.support.agy import FakeAgy
from tests.support.usage import CLAUDE, record
from tower.store import paths, quota_history

ROUTES = ["/api/usage", "/api/history", "/api/agents", "/api/projects"]


def fetch(served, route, query=None, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", served.port, timeout=60)
    query = urlsplit(served.address).query if query is None else query
    connection.request(method, f"{route}?{query}", headers=headers)
    response = connection.getresponse()
    return response, response.read().decode()


def test_data_needs_the_token(serve):
    record(five_hour=(62.25, 3600))
    served = serve()

    assert "62.25" in fetch(served, "/api/usage")[1]
    for route in ["/", *ROUTES]:
        assert fetch(served, route)[0].status == 200
        for query in ("", "token=", "token=wrong", "token=%C3%A9"):
            response, body = fetch(served, route, query)
            assert response.status == 403 and "62.25" not in body


def test_a_foreign_host_is_refused_even_with_the_token(serve):
    served = serve()

    for host in (
        "tower.example.test",
        f"127.0.0.1.example.test:{served.port}",
        "localhost:1@example.test",
        "",
    ):
        assert fetch(served, "/api/usage", Host=host)[0].status == 403, host
    assert fetch(served, "/api/usage", Host="LocalHost:9000")[0].status == 200


def test_it_is_read_only_on_loopback_and_under_a_strict_policy(serve):
    served = serve()

    policy = fetch(served, "/")[0].getheader("Content-Security-Policy")

    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert {fetch(served, route, method="POST")[0].status for route in ROUTES} == {405}
    assert fetch(served, "/static/../app.py")[0].status == 404
    assert {it.laddr.ip for it in psutil.Process(served.process.pid).net_connections()} == {"127.0.0.1"}


def test_a_busy_port_is_explained(scratch, serve):
    port = serve().port

    done = scratch.tower("serve", "--port", port)

    assert done.returncode == 1
    assert f"port {port} is already in use" in done.stderr and "--port 0" in done.stderr


def test_a_slow_lookup_does_not_hold_up_the_page(scratch, serve):
    FakeAgy(scratch).hold()

    accounts = json.loads(fetch(serve(), "/api/usage")[1])["accounts"]

    assert [it["provider"] for it in accounts if it["pending"]] == ["agy"]


def test_a_fault_is_named_and_costs_only_its_route(scratch, serve):
    (scratch.project / paths.data_dir() / "history.jsonl").mkdir(parents=True)
    served = serve()

    response, body = fetch(served, "/api/history")

    assert response.status == 500 and "history.jsonl" in body
    assert fetch(served, "/api/usage")[0].status == 200


def test_a_long_history_is_thinned_without_losing_its_peak(serve):
    now = time.time()
    quota_history.add(
        [
            quota_history.Step(now - n * 30, CLAUDE, "five_hour", 99 if n == 1000 else n % 50)
            for n in range(3200)
        ]
    )

    [line] = json.loads(fetch(serve(), "/api/history")[1])["series"]

    assert 200 < len(line["points"]) <= 241 and max(percent for _, percent in line["points"]) == 99
    assert line["points"][0][0] > now - 86401
