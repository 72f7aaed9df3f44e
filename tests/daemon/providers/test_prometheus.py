import base64
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from daemon.sandbox.traffic.load import Load
from tests.support.waiting import eventually
from tests.support.workloads import ready_endpoints, replica_set, service, service_url

LAST_MINUTE = {"start": 'now() - duration("1m")', "end": "now()", "step": "30s"}


@pytest.mark.parametrize(
    ("settings", "condition", "phase", "value"),
    [
        ({"query": "max(up)"}, "result[0] == 1", "Successful", "[1.0]"),
        ({"query": "1 + 1"}, "result < 2", "Failed", "2.0"),
        ({"query": "up[1m]"}, "max(result) == 1", "Successful", "["),
        ({"query": "vector(2)", "rangeQuery": LAST_MINUTE}, "sum(result) == 6", "Successful", "[2"),
        ({"query": "no_such_series"}, "result[0] > 0", "NoData", "[]"),
        ({"query": "vector(0) / 0"}, "!(result[0] > 0)", "NoData", "[NaN]"),
        ({"query": "sum("}, "result[0] > 0", "Error", ""),
    ],
)
def test_a_query_is_judged(prometheus, measure, settings, condition, phase, value):
    operator = {"prometheusAddress": prometheus.url}
    measured = measure({"prometheus": settings}, operator=operator, successCondition=condition)
    assert (measured.phase, measured.value[: len(value)]) == (phase, value)
    if phase == "NoData":
        assert settings["query"] in measured.message
    if phase == "Error":
        assert "parse error" in measured.message


def test_headers_and_a_password_are_sent(serve, measure):
    server = serve({"/sub/api/v1/query": {"status": "success", "data": "nonsense"}})
    settings = {
        "address": f"{server.url}/sub/",
        "query": "up",
        "headers": [{"key": "X-Scope-OrgID", "value": "team"}],
        "authentication": {"basicAuth": {"username": "me", "password": "pw"}},
    }
    assert "unexpected reply" in measure({"prometheus": settings}).message
    [seen] = server.seen
    assert seen.headers["X-Scope-OrgID"] == "team"
    assert seen.headers["Authorization"] == f"Basic {base64.b64encode(b'me:pw').decode()}"


def test_the_judge_tells_a_worse_canary_from_one_that_only_warms_up(
    sandbox, prometheus, namespace, measure
):
    behaviours = {
        "old": {"SANDBOX_ERROR_RATE": 0.2, "SANDBOX_LATENCY_MS": 11},
        "cold": {"SANDBOX_ERROR_RATE": 0.2, "SANDBOX_LATENCY_MS": 11, "SANDBOX_WARMUP_SECONDS": 1},
        "bad": {"SANDBOX_ERROR_RATE": 0.6, "SANDBOX_LATENCY_MS": 110},
    }
    for version, env in behaviours.items():
        for obj in (replica_set(version, **env), service(version, version)):
            obj["metadata"]["namespace"] = namespace
            sandbox.client.create(obj)
    eventually(lambda: all(ready_endpoints(sandbox.client, namespace, v) for v in behaviours))
    began = datetime.now(UTC)

    def select(name, version, more=""):
        return f'{name}{{namespace="{namespace}",version="{version}"{more}}}'

    def errors(version):
        return {
            "baseline": select("http_requests_total", "old", ',code="500"'),
            "canary": select("http_requests_total", version, ',code="500"'),
            "baselineTotal": select("http_requests_total", "old"),
            "canaryTotal": select("http_requests_total", version),
            "margin": 1.5,
        }

    def latency(version):
        name = "http_request_duration_seconds_bucket"
        return {
            "type": "histogram",
            "baseline": select(name, "old"),
            "canary": select(name, version),
        }

    def samples(version):
        sums, counts = (f"http_request_duration_seconds_{part}" for part in ("sum", "count"))
        old, new = (f"{select(sums, v)} / {select(counts, v)}" for v in ("old", version))
        return {"type": "samples", "baseline": old, "canary": new, "step": "100ms"}

    def verdict(settings):
        provider = {"compare": {"address": prometheus.url, "warmUp": "2s", **settings}}

        def decided():
            measured = measure(provider, started_at=began)
            return measured.phase != "Undecided" and measured

        return eventually(decided).phase

    with ExitStack() as loads:
        for version in behaviours:
            loads.enter_context(Load(service_url(sandbox.client, namespace, version), rate=150))
        assert [verdict(kind("bad")) for kind in (errors, latency, samples)] == ["Failed"] * 3
        assert [verdict(kind("cold")) for kind in (errors, latency)] == ["Successful"] * 2
