"""A release owns the weights of a route, and the team owns the rest."""

from collections import Counter

import pytest

from daemon.commands import rollouts
from plans.objects import Kind, clone
from tests.support import apps, routes, workloads
from tests.support.apps import PAUSE, weight
from tests.support.faulty_api import faulty_api, refuse_wide_lists
from tests.support.waiting import eventually

HTTP_ROUTE = Kind("gateway.networking.k8s.io", "HTTPRoute")
FILTER = {
    "type": "ResponseHeaderModifier",
    "responseHeaderModifier": {"set": [{"name": "X-Team", "value": "shop"}]},
}
REDIRECT = {
    "matches": [{"path": {"type": "PathPrefix", "value": "/old"}}],
    "filters": [{"type": "RequestRedirect", "requestRedirect": {"statusCode": 301}}],
}
NAMES = [f"app-{number}" for number in range(12)]


def app(version):
    return apps.rollout(version, apps.canary(weight(30), PAUSE, routing=apps.GATEWAY))


def with_own_rules(route):
    route = clone(route)
    route["spec"]["rules"][0]["filters"] = [FILTER]
    route["spec"]["rules"].insert(0, REDIRECT)
    return route


def test_an_edit_of_the_route_in_git_lands_in_mid_release_and_keeps_the_weights(team):
    *services, route = apps.network(team.namespace, apps.GATEWAY)
    team.deploy(app("v1"), [*services, route])
    team.wait(phase="Paused", commit=team.push(app("v2")))
    before = team.get(HTTP_ROUTE, "app")["metadata"]["generation"]

    team.push({"objects.yaml": [*services, with_own_rules(route)]})
    live = team.get(HTTP_ROUTE, "app")
    redirect, split = live["spec"]["rules"]
    assert (redirect, split["filters"], _weights(split)) == (REDIRECT, [FILTER], [70, 30])
    # One write, so Git's weights were never in the cluster.
    assert live["metadata"]["generation"] == before + 1
    eventually(lambda: team.load().sample(100).share("v2") == pytest.approx(30, abs=2))


@pytest.mark.slow
def test_a_route_outside_git_changes_in_its_weights_only_and_is_given_back(team):
    *services, route = apps.network(team.namespace, apps.GATEWAY)
    # The real CRD fills these in, and the sandbox's generated one does not.
    for backend in route["spec"]["rules"][0]["backendRefs"]:
        backend |= {"group": "", "kind": "Service"}
    team.sandbox.apply(with_own_rules(route), namespace=team.namespace)
    original = team.get(HTTP_ROUTE, "app")["spec"]
    team.deploy(app("v1"), services, {"prune": True})
    team.wait(phase="Paused", commit=team.push(app("v2")))

    expected = clone(original)
    for backend, share in zip(expected["rules"][1]["backendRefs"], (70, 30), strict=True):
        backend["weight"] = share
    assert team.get(HTTP_ROUTE, "app")["spec"] == expected

    team.push({"rollout.yaml": None})
    eventually(lambda: not team.status())
    assert team.get(HTTP_ROUTE, "app")["spec"] == original


@pytest.mark.slow
@pytest.mark.parametrize("is_in_git", [False, True])
def test_rollouts_that_share_a_route_take_turns_at_it(team, is_in_git):
    _pause_on_one_route(team, NAMES, is_in_git=is_in_git)
    for name in NAMES[::2]:
        rollouts.give(team.client, team.key(name), "abort")
    for name in NAMES[::2]:
        team.wait(name, phase="Degraded", confirmedWeight=0)

    assert _canary_weights(team) == [0, 40] * 6
    codes = Counter(each.code for each in team.writes() if each.resource == "httproutes")
    # Some conflicts are with the route's controller, which writes its status.
    assert codes[409] < codes[200]


@pytest.mark.slow
def test_aborts_on_one_route_do_not_wait_for_a_list_of_the_whole_cluster(team):
    api = faulty_api(team, admin=True)
    _pause_on_one_route(team, NAMES[:2], {"namespaces": None})
    team.daemon.stop()
    for name in NAMES[:2]:
        rollouts.give(team.client, team.key(name), "abort")
    api.fault = refuse_wide_lists
    team.daemon.start()
    eventually(lambda: _canary_weights(team) == [0, 0])


def _pause_on_one_route(team, names, source=None, *, is_in_git=False):
    route = routes.gateway_split(team.namespace, a=1)[0]
    route["spec"]["rules"] = list(map(_rule, names))
    if is_in_git:
        team.repository.commit({"route.yaml": [route]})
    else:
        team.sandbox.apply(route, namespace=team.namespace)
    team.repository.commit(_files(names, "v1"))
    team.start(source)
    for name in names:
        team.wait(name, phase="Healthy")

    team.push(_files(names, "v2"))
    for name in names:
        team.wait(name, phase="Paused", confirmedWeight=40)


def _canary_weights(team):
    return [_weights(each)[1] for each in team.get(HTTP_ROUTE, "app")["spec"]["rules"]]


def _files(names, version):
    return {f"{name}.yaml": _manifests(name, version) for name in names}


def _manifests(name, version):
    names = {"stableService": f"{name}-stable", "canaryService": f"{name}-canary"}
    services = list(map(workloads.service, names.values()))
    for each in services:
        each["spec"]["selector"] = {"app": name}
    strategy = apps.canary(*map(weight, (10, 20, 30, 40)), PAUSE, routing=apps.GATEWAY, **names)
    return [apps.rollout(version, strategy, replicas=1, name=name), *services]


def _rule(name):
    backends = [
        {"name": f"{name}-{role}", "port": 8080, "weight": share}
        for role, share in (("stable", 100), ("canary", 0))
    ]
    return {"matches": [{"path": {"value": f"/{name}/"}}], "backendRefs": backends}


def _weights(rule):
    return [backend["weight"] for backend in rule["backendRefs"]]
