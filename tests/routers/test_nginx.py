from dataclasses import replace

import pytest

from plans.workspace import FixedObjects, Unroutable, Workspace
from tests.routers.cases.nginx import CASES
from tests.support.proxies import written
from tests.support.router_cases import HEADER_ROUTE, split_for

CASE = CASES[0]
PREFIX = "nginx.ingress.kubernetes.io/"


def canary_of(case, weight=30, ping_pong=False, **more):
    router = case.build(ping_pong)
    return written(router, split_for(router, weight, **more), case.load(ping_pong))[-1]


def test_the_canary_ingress_has_only_the_stable_services_paths():
    backend = {"service": {"name": "web-canary", "port": {"number": 80}}}
    path = {"path": "/", "pathType": "Prefix", "backend": backend}
    canary = canary_of(CASE)
    assert canary["metadata"]["name"] == "web-web-canary"
    assert canary["metadata"]["annotations"] == {
        "kubernetes.io/ingress.class": "nginx",
        f"{PREFIX}canary": "true",
        f"{PREFIX}canary-weight": "30",
    }
    assert canary["spec"] == {
        "tls": [{"hosts": ["web.example.com"]}],
        "rules": [{"host": "web.example.com", "http": {"paths": [path]}}],
    }


def test_users_annotations_are_added_but_cannot_set_the_weight():
    config = """
      stableIngress: web
      annotationPrefix: x.io
      additionalIngressAnnotations: {canary-by-cookie: a, load-balance: ewma, canary-weight: "9"}
      canaryIngressAnnotations: {x.io/canary-by-cookie: b, x.io/canary-weight-total: "900"}
    """
    assert canary_of(replace(CASE, config=config))["metadata"]["annotations"] == {
        "kubernetes.io/ingress.class": "nginx",
        "x.io/canary": "true",
        "x.io/canary-weight": "30",
        "x.io/canary-by-cookie": "b",
        "x.io/load-balance": "ewma",
    }


def test_a_total_below_100_is_scaled_up_and_read_back():
    canary = canary_of(CASE, 1, total=8)
    annotations = canary["metadata"]["annotations"]
    assert annotations[f"{PREFIX}canary-weight"] == "13"
    assert annotations[f"{PREFIX}canary-weight-total"] == "104"
    assert CASE.build().read(Workspace(FixedObjects([canary]))) == {"stable": 7, "canary": 1}


def test_with_ping_pong_the_ingress_may_name_pong():
    case = replace(CASE, objects=CASE.objects.replace("web-stable", "web-canary"))
    canary = canary_of(case, 30, ping_pong=True)
    assert "web-ping" in str(canary["spec"])
    assert canary["metadata"]["annotations"][f"{PREFIX}canary-weight"] == "70"


def test_a_header_route_does_not_displace_the_users_own():
    config = "{stableIngress: web, additionalIngressAnnotations: {canary-by-header: X-Mine}}"
    assert "canary-by-header" in replace(CASE, config=config).build().refusal(HEADER_ROUTE)


def test_a_canary_service_without_the_port_is_refused():
    with pytest.raises(Unroutable, match="Service shop/web-canary has no port 81"):
        canary_of(replace(CASE, objects=CASE.objects.replace("number: 80", "number: 81")))
