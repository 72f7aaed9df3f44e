"""ingress-nginx does not run here. The replies follow its `Backend` type."""

import pytest

from routers.witnesses import ingress_nginx
from tests.routers.cases.nginx import CASES
from tests.support.proxies import AdminApi, PodClients, endpoints, verdict, witness
from tests.support.questions import question
from tests.support.router_cases import HEADER_ROUTE, service, split_for
from tests.support.waiting import eventually

ROUTER = CASES[0].build()
OLD, NEW = "239.0.0.1", "239.0.0.2"
ENDPOINTS = {"stable": endpoints(OLD), "canary": endpoints(NEW)}


def backends(stable=(OLD,), canary=(NEW,), alternatives=("shop-web-canary-80",), **policy):
    idle = {"weight": 0, "weightTotal": 0, "header": "", "headerValue": "", "cookie": ""}

    def backend(name, addresses, **more):
        listed = [{"address": address, "port": "8080"} for address in addresses]
        entry = {"name": name, "port": 80, "noServer": False, "trafficShapingPolicy": idle}
        return entry | more | ({"endpoints": listed} if listed else {})

    shaping = idle | {"weight": 30, "weightTotal": 100} | policy
    return [
        backend("shop-web-stable-80", stable, alternativeBackends=list(alternatives)),
        backend("shop-web-canary-80", canary, noServer=True, trafficShapingPolicy=shaping),
        backend("upstream-default-backend", ["127.0.0.1"]),
    ]


@pytest.fixture
def pods(monkeypatch):
    monkeypatch.setattr(ingress_nginx, "WORKER_LAG", 0)
    with AdminApi(backends()) as first, AdminApi(backends()) as second:
        yield first, second


@pytest.fixture
def nginx(pods):
    selector = {"namespace": "ingress-nginx", "selector": "app=controller"}
    return witness(PodClients(*pods), type="ingress-nginx", pods=selector)


def ask(nginx, weight=30, **more):
    split = split_for(ROUTER, weight, **more)
    return verdict(
        nginx.confirm, question(ROUTER, split, objects=CASES[0].load(), endpoints=ENDPOINTS)
    )


def test_confirms_by_port_forward_to_every_pod(nginx):
    assert nginx.applies(ROUTER)
    assert ask(nginx) == "confirmed"
    assert nginx.clients.forwarded == [10246, 10246]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (backends(weight=10), "the canary weight is 10 of 100"),
        (backends(weightTotal=1000), "the canary weight is 30 of 1000"),
        (backends(header="X-Old"), "canary-by-header is X-Old"),
        (backends(canary=()), "canary has no endpoints"),
        (backends(stable=()), "stable has no endpoints"),
        (backends(canary=(NEW, OLD)), "canary still has pods of another revision"),
        (backends(alternatives=("other", "shop-web-canary-80")), "is not the canary of"),
        (backends()[:1], "there is no backend shop-web-canary-80"),
        ({"error": "no backends"}, "not understood"),
    ],
)
def test_one_pod_out_of_step_blocks(nginx, pods, reply, message):
    pods[1].reply = reply
    assert "pod proxy-1" in ask(nginx)
    assert message in ask(nginx)


def test_a_header_route_is_confirmed(nginx, pods):
    assert ask(nginx, routes=[HEADER_ROUTE]).endswith("canary-by-header is not set")
    pods[0].reply = pods[1].reply = backends(header="X-Canary", headerValue="yes")
    assert ask(nginx, routes=[HEADER_ROUTE]) == "confirmed"


def test_the_workers_get_their_time_after_each_change(nginx, pods, monkeypatch):
    monkeypatch.setattr(ingress_nginx, "WORKER_LAG", 0.2)
    assert "workers" in ask(nginx)
    eventually(lambda: ask(nginx) == "confirmed")
    pods[1].reply = backends(weight=10)
    assert "10 of 100" in ask(nginx)
    pods[1].reply = backends()
    assert "workers" in ask(nginx)
    eventually(lambda: ask(nginx) == "confirmed")
    pods[0].reply = pods[1].reply = backends(weight=60)
    assert "workers" in ask(nginx, 60)


def test_a_service_without_a_router_is_confirmed_by_its_endpoints(nginx):
    assert nginx.confirm_service(service("web-stable"), endpoints(OLD))
    assert not nginx.confirm_service(service("web"), endpoints(OLD))
    assert "another revision" in verdict(
        nginx.confirm_service, service("web-stable"), endpoints(NEW)
    )
