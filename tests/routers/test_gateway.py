from dataclasses import replace

import pytest
import yaml

from plans.traffic import RequestMatch
from plans.workspace import Unroutable
from tests.routers.cases.gateway import CASES, mirror, plain
from tests.support.proxies import written
from tests.support.router_cases import HEADER_ROUTE, MIRROR_ROUTE, load, split_for

ROUTER = CASES[0].build()
BOTH = "backendRefs: [{name: web-stable, port: 80}, {name: web-canary, port: 80}]"
LABEL = {"rollouts.argoproj.io/gatewayapi-canary": "in-progress"}


def route_with(*rules):
    [route] = load(plain("HTTPRoute"))
    route["spec"]["rules"] = [yaml.safe_load(f"{{{rule}}}") for rule in rules]
    return route


def write(route, weight=30, router=ROUTER, **more):
    return written(router, split_for(router, weight, **more), [route])[0]


def weights(rule):
    return [(ref["name"], ref.get("weight")) for ref in rule["backendRefs"]]


def by_path(type, value):
    return mirror(RequestMatch(path={"type": type, "value": value}))


def test_users_backends_rules_and_filters_survive():
    others = "{name: legacy, port: 80, weight: 7}, {name: web-canary, namespace: eu, weight: 2}]"
    own = f"filters: [{{type: ExtensionRef}}], {BOTH.replace(']', ', ' + others)}"
    route = route_with(own, "backendRefs: [{name: web-canary, port: 80}]")
    after = write(write(route, arm=5, routes=[HEADER_ROUTE]))["spec"]["rules"]
    assert [weight for _, weight in weights(after[0])] == [70, 30, 7, 2]
    assert after[0]["filters"] == [{"type": "ExtensionRef"}]
    assert after[1:] == route["spec"]["rules"][1:]


def test_a_header_rule_keeps_the_matches_and_filters_of_its_original():
    rule = f"matches: [{{method: POST}}], filters: [{{type: ExtensionRef}}], {BOTH}"
    original, copy = write(route_with(rule), routes=[HEADER_ROUTE])["spec"]["rules"]
    header = {"name": "X-Canary", "type": "Exact", "value": "yes"}
    assert copy["matches"] == [original["matches"][0] | {"headers": [header]}]
    assert copy["filters"] == original["filters"]
    assert weights(copy) == [("web-canary", 100)]


def test_a_rule_that_excludes_the_header_gets_no_copy():
    rule = f"matches: [{{headers: [{{name: x-canary, value: never}}]}}], {BOTH}"
    assert len(write(route_with(rule), routes=[HEADER_ROUTE])["spec"]["rules"]) == 1


def test_mirrored_requests_keep_their_split_and_their_header_route():
    route = write(route_with(BOTH), routes=[HEADER_ROUTE, MIRROR_ROUTE])
    original, *for_testers, mirrored = route["spec"]["rules"]
    assert [rule["matches"][0].get("method") for rule in for_testers] == [None, "GET"]
    assert weights(mirrored) == weights(original)
    assert mirrored["filters"][0]["requestMirror"]["percent"] == 35


@pytest.mark.parametrize(
    ("wanted", "paths"),
    [
        (by_path("prefix", "/api/v1"), ["/api", "/api/v1"]),
        (by_path("exact", "/api"), ["/api", "/api"]),
        (by_path("prefix", "/apiary"), ["/api"]),
    ],
)
def test_a_mirror_never_widens_a_rule(wanted, paths):
    route = write(route_with(f"matches: [{{path: {{value: /api}}}}], {BOTH}"), routes=[wanted])
    assert [rule["matches"][0]["path"]["value"] for rule in route["spec"]["rules"]] == paths


REWRITE = "filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch}}}]"


@pytest.mark.parametrize(
    ("rules", "route", "reason"),
    [
        ([BOTH, "matches: [{path: {value: /a}}]"], by_path("prefix", "/a/b"), "take requests"),
        ([BOTH, "matches: [{path: {value: /a}}]"], by_path("exact", "/a"), "take requests"),
        ([f"{REWRITE}, {BOTH}"], by_path("prefix", "/a"), "rewrites"),
        ([f"matches: [{{path: {{value: /a}}}}], {BOTH}"], by_path("regex", "/.*"), "combined"),
        ([BOTH] * 9, HEADER_ROUTE, "would need 18 rules"),
    ],
)
def test_a_route_that_would_misroute_is_refused(rules, route, reason):
    with pytest.raises(Unroutable, match=f"HTTPRoute shop/web .*{reason}"):
        write(route_with(*rules), routes=[route])


def test_two_rollouts_on_one_route_do_not_fight():
    services = {"stable": "api-stable", "canary": "api-canary"}
    other = type(ROUTER)(replace(ROUTER.subject, name="api", services=services), ROUTER.config)
    route = route_with(BOTH, f"matches: [{{path: {{value: /api}}}}], {BOTH.replace('web', 'api')}")
    both = write(write(route, routes=[HEADER_ROUTE]), 10, other, routes=[HEADER_ROUTE])
    assert len(both["spec"]["rules"]) == 4
    assert write(both, routes=[HEADER_ROUTE]) == both
    assert write(both, 10, other, routes=[HEADER_ROUTE]) == both
    one_done = write(both, 0)
    assert one_done["metadata"]["labels"] == LABEL
    assert write(one_done, 10, other, routes=[HEADER_ROUTE]) == one_done
    assert write(one_done, 0, other)["metadata"] == route["metadata"]


@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        ("", LABEL),
        ("disableInProgressLabel: true", None),
        ("inProgressLabelKey: a, inProgressLabelValue: b", {"a": "b"}),
    ],
)
def test_the_in_progress_label_follows_the_settings(settings, labels):
    router = replace(CASES[0], config=f"{{httpRoute: web, {settings}}}").build()
    assert write(write(route_with(BOTH)), 30, router)["metadata"].get("labels") == labels


def test_a_selector_takes_the_matching_routes_that_list_the_services():
    config = "httpRouteSelector: {matchExpressions: [{key: team, operator: In, values: [a]}]}"
    router = replace(CASES[0], config=config).build()
    routes = [route_with(BOTH), route_with(BOTH), route_with(BOTH.replace("web", "api"))]
    for index, (route, team) in enumerate(zip(routes, "aba", strict=True)):
        route["metadata"] |= {"name": f"route-{index}", "labels": {"team": team}}
    after = written(router, split_for(router, 30), routes)
    assert [new != old for new, old in zip(after, routes, strict=True)] == [True, False, False]
