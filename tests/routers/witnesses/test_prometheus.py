"""The prometheus witness against real Prometheus, and against samples that are hard to read."""

import json
import threading
import time
from dataclasses import replace
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from daemon.sandbox.traffic.load import Load
from plans.traffic import Backend, Split
from routers.witnesses.served.prometheus import PrometheusSettings, PrometheusWitness
from tests.routers.cases.alb import CASES
from tests.support.questions import answer, question
from tests.support.routes import gateway_split
from tests.support.waiting import eventually
from tests.support.workloads import replica_set, service

ROUTER = CASES[0].build()
BY = "rollouts_pod_template_hash"


def split(weight):
    stable = Backend(name="stable", service="stable", revision="rev-v1", weight=100 - weight)
    canary = Backend(name="canary", service="canary", revision="rev-v2", weight=weight)
    return Split(backends=(stable, canary))


def witness_for(url, **settings):
    given = {"type": "prometheus", "url": url, "metric": "http_requests_total"} | settings
    return PrometheusWitness(PrometheusSettings.model_validate(given), None)


def test_real_counters_confirm_only_once_the_router_has_moved(
    sandbox, traefik, prometheus, namespace
):
    pods = replica_set("v1"), replica_set("v2"), service("stable", "v1"), service("canary", "v2")
    sandbox.apply(*pods, *gateway_split(namespace, stable=100, canary=0), namespace=namespace)
    witness = witness_for(prometheus.url, labels={"namespace": namespace}, tolerance=25)
    put = question(ROUTER, split(50), split(0))
    with Load(traefik.url, namespace, rate=200):
        eventually(lambda: "do not follow the split" in answer(witness, put))
        sandbox.apply(*gateway_split(namespace, stable=50, canary=50), namespace=namespace)
        eventually(lambda: answer(witness, put) == "confirmed")


def test_odd_label_values_stay_text_in_the_query(prometheus):
    odd = 'a"} or up{x="\\ (é\n'
    witness = witness_for(prometheus.url, labels={"app": odd}, value=odd + "{service}")
    assert "too few samples" in answer(witness, question(ROUTER, split(50), split(0)))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": {"result": self.server.result}}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def replay():
    """The answers while two counters are scraped in turn, every 10 s from 20 s before the write."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def run(wanted, earlier, stable, canary):
            witness = witness_for(f"http://127.0.0.1:{server.server_port}")
            put = question(ROUTER, split(wanted), split(earlier))
            put = replace(put, written_at=put.written_at - timedelta(seconds=300))
            began, answers = time.time() - 320, []
            for now in range(0, 10 * len(stable), 5):
                server.result = [
                    {
                        "metric": {BY: revision},
                        "values": [
                            [began + at, str(count)]
                            for at, count in zip(range(offset, now + 1, 10), counts, strict=False)
                        ],
                    }
                    for revision, offset, counts in (("rev-v1", 0, stable), ("rev-v2", 5, canary))
                ]
                answers.append(answer(witness, put))
            return answers

        yield run
        server.shutdown()


def counter(*rises):
    return [sum(rises[: index + 1]) for index in range(len(rises))]


def test_steady_counters_confirm_even_across_a_restart(replay):
    restarted = counter(*[2000] * 4) + counter(*[2000] * 6)
    assert replay(20, 0, counter(*[8000] * 10), restarted)[-1] == "confirmed"


def test_a_series_that_is_scraped_later_is_not_taken_for_idle(replay):
    assert "confirmed" not in replay(0, 20, counter(*[8000] * 10), counter(*[2000] * 10))


def test_requests_from_before_the_write_do_not_count(replay):
    idle_since = counter(*[5000] * 3, *[0] * 7)
    assert "confirmed" not in replay(50, 20, idle_since, idle_since)


def test_a_trickle_is_not_enough(replay):
    assert "not counted enough" in replay(0, 50, counter(*[5] * 10), [0] * 10)[-1]


def test_passing_through_the_split_on_the_way_to_another_does_not_confirm(replay):
    canary = [2000] * 6 + [9000] * 6
    stable = [10_000 - rise for rise in canary]
    assert "confirmed" not in replay(50, 20, counter(*stable), counter(*canary))
