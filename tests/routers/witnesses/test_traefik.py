"""Replies that the sandbox's Traefik cannot be made to give, such as the names of 3.7.6 on."""

import pytest

from tests.routers.cases import gateway, nginx
from tests.support.proxies import AdminApi, PodClients, endpoints, verdict, witness
from tests.support.questions import question
from tests.support.router_cases import service, split_for

CASE = gateway.CASES[1]
OLD, NEW = "239.0.0.1", "fd00::2"
ENDPOINTS = {"stable": endpoints(OLD), "canary": endpoints(NEW)}
AT = "@kubernetesgateway"


def balancer(host, status="UP"):
    url = f"http://{host}:8080"
    servers = {"servers": [{"url": url}]}
    return {"status": "enabled", "loadBalancer": servers, "serverStatus": {url: status}}


def listener(entry_point="web", weights=(70, 30), canary="web-canary", health="UP", **state):
    rule = f"httproute-shop-web-gw-shop-edge-ep-{entry_point}-0-af329269dd38031b03e3"
    names = f"{rule}-svc-shop-web-stable-0", f"{rule}-svc-shop-{canary}-1"
    children = [{"name": n, "weight": w} for n, w in zip(names, weights, strict=True)]
    router = {"status": "enabled", "service": f"{rule}-wrr", "rule": 'PathPrefix("/")'}
    return {rule + AT: router}, {
        f"{rule}-wrr{AT}": {"status": "enabled", "weighted": {"services": children}} | state,
        names[0] + AT: balancer(OLD),
        names[1] + AT: balancer(f"[{NEW}]", health),
    }


def rawdata(*listeners):
    return {
        "routers": {name: each for routers, _ in listeners for name, each in routers.items()},
        "services": {name: each for _, services in listeners for name, each in services.items()},
    }


@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        (rawdata(listener(), listener("tls")), "confirmed"),
        (rawdata(listener(), listener("tls", weights=(90, 10))), "has the weights 90, 10"),
        (rawdata(listener(canary="other")), "does not lead to web-canary"),
        (rawdata(listener(health="DOWN")), "canary has no endpoints"),
        (rawdata(listener(status="disabled", error=["broken"])), "is disabled: broken"),
        ({}, "HTTPRoute shop/web is not being served"),
        ([], "in a form that is not understood"),
    ],
)
def test_every_listener_must_hold_the_whole_split(reply, ending):
    router = CASE.build()
    asked = question(router, split_for(router, 30), objects=CASE.load(), endpoints=ENDPOINTS)
    with AdminApi(reply) as api:
        assert verdict(witness(type="traefik", url=api.url).confirm, asked).endswith(ending)


def test_a_service_is_found_under_a_rules_name():
    with AdminApi(rawdata(listener())) as api:
        confirm = witness(type="traefik", url=api.url).confirm_service
        assert confirm(service("web-stable"), endpoints(OLD))
        assert "another revision" in verdict(confirm, service("web-stable"), endpoints(NEW))
        assert not confirm(service("stable"), endpoints(OLD))


def test_a_like_named_service_of_another_namespace_is_not_ours():
    name = "shop-eu-site-web-80@kubernetesingressnginx"
    reply = rawdata(({"r@file": {"status": "enabled", "service": name}}, {name: balancer(OLD)}))
    with AdminApi(reply) as api:
        traefik = witness(PodClients(), type="traefik", url=api.url)
        assert not traefik.confirm_service(service("web"), endpoints(NEW))


def test_it_can_be_limited_to_some_formats():
    traefik = witness(type="traefik", url="http://127.0.0.1:1", routers=["gateway"])
    assert traefik.applies(CASE.build())
    assert not traefik.applies(nginx.CASES[0].build())
