"""The probe witness against a scripted server and against real Traefik."""

import itertools
import threading
from dataclasses import replace
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from pydantic import ValidationError

from plans.traffic import HeaderMatch, Matcher
from routers.witnesses.served.probe import ProbeSettings, ProbeWitness
from tests.routers.cases.alb import CASES
from tests.support.questions import answer, question
from tests.support.router_cases import HEADER_ROUTE, split_for
from tests.support.routes import gateway_split
from tests.support.waiting import consistently, eventually
from tests.support.workloads import replica_set, service

ROUTER = CASES[0].build()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.seen.append((self.path, self.headers["Host"]))
        name = (self.headers["X-Canary"] == "yes" and server.testers) or next(server.answers)
        self.send_response(200 if name else 503)
        self.send_header("X-Revision", name)
        self.end_headers()
        self.wfile.write(f'{{"version": "{name}"}}'.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.seen, running.testers = [], None
        running.url = f"http://127.0.0.1:{running.server_port}"
        running.serve = lambda *names: setattr(running, "answers", itertools.cycle(names))
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def probe(url, **settings):
    defaults = {"header": "X-Revision", "requests_per_second": 1e6, "tolerance": 30}
    return ProbeWitness(ProbeSettings(type="probe", url=url, **defaults | settings), None)


def asked(weight, earlier, **more):
    return question(ROUTER, split_for(ROUTER, weight), split_for(ROUTER, earlier), **more)


def says(witness, put, text):
    def check():
        assert text in answer(witness, put)

    eventually(check, timeout=10)


def revised(split, *revisions):
    pairs = zip(split.backends, revisions, strict=True)
    backends = tuple(b.model_copy(update={"revision": revision}) for b, revision in pairs)
    return split.model_copy(update={"backends": backends})


def test_confirms_only_once_requests_follow_the_split(server):
    witness, put = probe(server.url + "/{name}", host="{name}.{namespace}.test"), asked(50, 0)
    server.serve("v1")
    says(witness, put, "do not follow the split")
    server.serve("v1", "v2")
    says(witness, put, "confirmed")
    assert set(server.seen) == {("/web", "web.shop.test")}


def test_a_new_write_starts_from_nothing(server):
    witness = probe(server.url)
    server.serve("v1", "v2")
    says(witness, asked(50, 0), "confirmed")
    assert answer(witness, asked(50, 0)) == "probe is counting requests"


def test_requests_are_paced_however_often_it_is_asked(server):
    witness, put = probe(server.url, requests_per_second=0.1), asked(50, 0)
    server.serve("v1", "v2")
    for _ in range(50):
        answer(witness, put)
    assert len(server.seen) == 20


def test_errors_from_the_router_are_not_taken_for_stable(server):
    server.serve("v1", "v1", "v1", "")
    says(probe(server.url), asked(0, 25), "without a known revision in header X-Revision")


def test_an_unreachable_router_is_named():
    with HTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False) as deaf:
        deaf.server_bind()
        says(probe(f"http://127.0.0.1:{deaf.server_port}"), asked(0, 25), "get no answer from")


@pytest.mark.parametrize(
    ("holds", "answers"),
    [
        ("imageTag", ("one", "two")),
        ("pod", ("app-one-x7k2p", "app-two-9zzqd")),
        ("env:COLOUR", ("blue", "green")),
        ("label:rollouts-pod-template-hash", ("rev-one", "rev-two")),
    ],
)
def test_learns_from_the_replica_sets_what_each_revision_answers(server, holds, answers):
    objects = [replica_set("one", COLOUR="blue"), replica_set("two", COLOUR="green")]
    for obj in objects:
        obj["metadata"]["namespace"] = "shop"
    wanted, earlier = (revised(split_for(ROUTER, w), "rev-one", "rev-two") for w in (50, 0))
    put = question(ROUTER, wanted, earlier, objects=objects)
    server.serve(*answers)
    says(probe(server.url, header=None, body='"version": "(.*?)"', holds=holds), put, "confirmed")
    assert "have the same label:app" in answer(probe(server.url, holds="label:app"), put)
    assert "finds no env:OTHER" in answer(probe(server.url, holds="env:OTHER"), put)


def test_a_header_route_is_tried_as_it_comes_and_goes(server):
    plain, routed = split_for(ROUTER, 0), split_for(ROUTER, 0, routes=[HEADER_ROUTE])
    server.serve("v1")
    for wanted, earlier, testers in (routed, plain, "v2"), (plain, routed, None):
        witness, put = probe(server.url), question(ROUTER, wanted, earlier)
        says(witness, put, "requests for header route testers do not follow")
        server.testers = testers
        says(witness, put, "confirmed")


@pytest.mark.parametrize(
    "earlier",
    [revised(split_for(ROUTER, 100), "v1", "v1"), revised(split_for(ROUTER, 0), "v1", "v0")],
    ids=["one revision behind both backends", "new pods at weight 0"],
)
def test_a_change_that_requests_cannot_show_is_held_for_the_settle_time(server, earlier):
    witness = probe(server.url, settle="1h")
    put = question(ROUTER, revised(split_for(ROUTER, 0), "v1", "v1"), earlier)
    server.serve("v1")
    says(witness, put, "cannot show all that changed")
    says(witness, replace(put, written_at=put.written_at - timedelta(hours=1)), "confirmed")


@pytest.mark.parametrize(
    ("wanted", "earlier", "total", "dynamic", "frees_pods"),
    [
        (61, 60, 100, False, False),
        (61, 60, 100, True, True),
        (60, 61, 100, False, True),
        (1000, 999, 1000, False, True),
        (0, 1, 1000, False, True),
    ],
)
def test_no_wait_confirms_a_small_step_that_frees_pods(wanted, earlier, total, dynamic, frees_pods):
    router = type(ROUTER)(replace(ROUTER.subject, dynamic_stable_scale=dynamic), ROUTER.config)
    splits = [split_for(router, weight, total=total) for weight in (wanted, earlier)]
    put, witness = question(router, *splits), probe("http://127.0.0.1")
    assert witness.shows(witness.begin(put), splits[1]) == frees_pods
    assert not witness.shows(witness.begin(replace(put, corroborated=True)), splits[1])


def test_pods_behind_a_route_that_it_cannot_try_are_freed_only_by_another_witness(server):
    pattern = HeaderMatch(name="X-Canary", matcher=Matcher(type="regex", value="y.*"))
    routed = split_for(ROUTER, 0, routes=[HEADER_ROUTE.model_copy(update={"headers": (pattern,)})])
    witness, put = probe(server.url, settle=0), question(ROUTER, split_for(ROUTER, 0), routed)
    server.serve("v1")
    assert "add a witness that reads the proxy" in answer(witness, put)
    says(witness, replace(put, corroborated=True), "confirmed")


@pytest.mark.parametrize(
    "settings", [{"url": "example.com"}, {"body": "x"}, {"header": None}, {"holds": "colour"}]
)
def test_unusable_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        probe(**{"url": "http://127.0.0.1"} | settings)


def test_blocks_while_real_traefik_is_cut_off(sandbox, traefik, namespace):
    pods = replica_set("v1"), replica_set("v2"), service("stable", "v1"), service("canary", "v2")
    sandbox.apply(*pods, *gateway_split(namespace, stable=100, canary=0), namespace=namespace)
    witness = probe(traefik.url, host=namespace, tolerance=15)
    before, after = (revised(split_for(ROUTER, w), "rev-v1", "rev-v2") for w in (0, 30))
    says(witness, question(ROUTER, before), "confirmed")
    with traefik.cut_off():
        sandbox.apply(*gateway_split(namespace, stable=70, canary=30), namespace=namespace)
        put = question(ROUTER, after, before)
        says(witness, put, "do not follow the split")
        consistently(lambda: answer(witness, put) != "confirmed", 0.5)
    says(witness, put, "confirmed")
