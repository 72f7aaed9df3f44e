import json
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from routers.witnesses import replicas as module
from routers.witnesses.base import NotConfirmed
from routers.witnesses.replicas import Replicas, ReplicaSettings
from tests.support.proxies import AdminApi, PodClients, verdict
from tests.support.waiting import eventually

PODS = {"namespace": "edge", "selector": "app=proxy"}


@pytest.fixture
def api():
    with AdminApi({"n": 1}) as running:
        yield running


def ready(clients=None, **settings):
    settings = ReplicaSettings.model_validate({"type": "proxy", **settings})
    return Replicas(settings, clients, port=9000, loopback=True).ready()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"url": "http://127.0.0.1", "pods": PODS},
        {"url": "127.0.0.1:8080"},
        {"url": "http://127.0.0.1:port"},
        {"url": "http://user:password@127.0.0.1"},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        ready(**settings)


def test_pods_are_reached_by_port_forward_or_by_address(api):
    clients = PodClients(api, api)
    assert [replica.get("/") for replica in ready(clients, pods=PODS)] == [{"n": 1}] * 2
    direct = ready(clients, pods=PODS | {"port": api.server_port, "portForward": False})
    assert direct[0].get("/") == {"n": 1}
    assert clients.forwarded == [9000, 9000]


def test_a_port_forward_serves_several_requests_and_then_closes(api):
    api.protocol, clients = "HTTP/1.1", PodClients(api)
    [replica] = ready(clients, pods=PODS)
    assert [replica.get(path) for path in ("/a", "/b", "/c")] == [{"n": 1}] * 3
    assert len(clients.forwarded) == 1
    eventually(lambda: not api.connections)


@pytest.mark.parametrize("protocol", ["HTTP/1.0", "HTTP/1.1"])
def test_a_port_forward_that_the_proxy_has_closed_is_opened_again(api, protocol):
    api.protocol, clients = protocol, PodClients(api)
    [replica] = ready(clients, pods=PODS)
    replica.get("/a")
    for each in list(api.connections) if protocol == "HTTP/1.1" else ():
        each.shutdown(socket.SHUT_RDWR)
    assert replica.get("/b") == {"n": 1}
    assert len(clients.forwarded) == 2


def test_no_replica_confirms_nothing():
    with pytest.raises(NotConfirmed, match="no ready pod in edge matches app=proxy"):
        ready(PodClients(), pods=PODS)


def test_headers_come_from_secrets_and_never_reach_a_message(api):
    clients = PodClients(secrets={("edge", "admin", "token"): "s3cret\n"})
    value = {"secret": {"namespace": "edge", "name": "admin", "key": "token"}, "prefix": "Bearer "}
    [replica] = ready(clients, url=f"{api.url}/base/", headers={"Authorization": value})
    replica.get("/state")
    [(path, headers)] = api.requests
    assert (path, headers["Authorization"]) == ("/base/state", "Bearer s3cret")
    clients.secrets["edge", "admin", "token"] = "s3cret\nmore"
    assert verdict(replica.get, "/state").endswith("has a character not allowed")


@pytest.mark.parametrize(
    ("status", "reply", "message"),
    [
        (500, {}, "answered 500 to /state"),
        (404, {}, "answered 404 to /state"),
        (302, {}, "answered 302 to /state"),
        (200, b"<html>", "answered /state in a form that is not understood"),
        (200, b" " * (2 << 20), "sent more than 1 MiB"),
    ],
    ids=["error", "missing", "redirect", "not-json", "large"],
)
def test_a_bad_reply_is_not_confirmed(api, monkeypatch, status, reply, message):
    monkeypatch.setattr(module, "_LARGEST_REPLY", 1 << 20)
    api.status, api.reply, api.headers = status, reply, {"Location": f"{api.url}/elsewhere"}
    assert verdict(ready(url=api.url)[0].get, "/state") == f"proxy at {api.url} {message}"
    assert len(api.requests) == 1


def test_a_replica_that_is_down_is_named():
    with AdminApi() as api:
        [replica] = ready(url=api.url)
    assert verdict(replica.get, "/") == f"proxy at {api.url} cannot be reached"


def test_callers_share_a_reply_but_not_one_from_before_their_write(api):
    [replica], early = ready(url=api.url), datetime.now(UTC)
    api.open.clear()
    with ThreadPoolExecutor(9) as pool:
        first = [pool.submit(replica.get, "/", early) for _ in range(8)]
        eventually(lambda: api.requests)
        api.reply = {"n": 2}
        late = pool.submit(replica.get, "/", datetime.now(UTC))
        api.open.set()
    assert {"n": 1} in [each.result() for each in first]
    assert late.result() == {"n": 2}
    assert len(api.requests) == 2


def test_a_shared_reply_expires(api):
    [replica], early = ready(url=api.url), datetime.now(UTC)
    replica.get("/", early)
    api.reply = {"n": 2}
    eventually(lambda: replica.get("/", early) == {"n": 2})


def test_a_reply_is_parsed_again_only_if_it_changed_or_failed(api):
    [replica], parsed = ready(url=api.url), []

    def parse(body):
        parsed.append(json.loads(body)["n"])
        return parsed[-1]

    assert [replica.get("/", parse=parse) for _ in range(2)] == [1, 1]
    api.reply = {"n": 2}
    assert replica.get("/", parse=parse) == 2
    api.status = 500
    assert "answered 500" in verdict(replica.get, "/", None, parse)
    api.status = 200
    assert replica.get("/", parse=parse) == 2
    assert (parsed, len(api.requests)) == ([1, 2, 2], 5)


def test_a_hanging_replica_holds_up_one_caller_and_then_recovers(api):
    [replica] = ready(url=api.url, timeout=0.4)
    silence = f"proxy at {api.url} did not answer within 0.4s"
    api.open.clear()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: verdict(replica.get, "/"), range(4))) == {silence}
        assert len(api.requests) == 1
        pool.submit(replica.get, "/other")
        eventually(lambda: len(api.requests) == 2)
        assert verdict(replica.get, "/third") == silence
        assert len(api.requests) == 2
    api.open.set()
    eventually(lambda: verdict(replica.get, "/") == "confirmed")
