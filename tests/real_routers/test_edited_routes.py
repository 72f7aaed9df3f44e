"""Routes that keep the split from its requests, or that someone breaks in mid-release."""

import pytest

from plans.objects import clone, key_of
from tests.support.apps import PAUSE, weight
from tests.support.waiting import eventually
from tests.support.workloads import PORT

on_gateways = pytest.mark.real_routers("envoy-gateway", "traefik-gateway", "istio-gateway-api")
on_traefik_services = pytest.mark.real_routers("traefik-service", "traefik-2")
STABLE = {"name": "stable", "port": PORT}


def aborts_after(app, team, edit):
    app.canary(weight(50), PAUSE)
    with app.under_load():
        app.paused("v2", 50, commit=app.push("v2"))
        edit(app.objects[-1]["spec"])
        team.push({"objects.yaml": app.objects})
        team.give("abort")
        app.settled("v1", "Degraded")


@on_gateways
def test_an_abort_ends_beside_a_rule_whose_service_is_missing(app, team):
    rule = {
        "matches": [{"path": {"value": "/docs"}}],
        "backendRefs": [{"name": "docs", "port": 80}],
    }
    aborts_after(app, team, lambda spec: spec["rules"].append(rule))


@on_gateways
def test_an_abort_ends_beside_a_parent_that_refuses_the_route(app, team):
    def add_parent(spec):
        [parent] = spec["parentRefs"]
        listener = "web" if app.router.name == "traefik-gateway" else "http"
        spec["parentRefs"] = [parent | {"sectionName": each} for each in (listener, "absent")]

    aborts_after(app, team, add_parent)


@on_traefik_services
def test_an_abort_ends_once_the_route_leads_straight_to_stable(app, team):
    aborts_after(app, team, lambda spec: spec["routes"][0].update(services=[STABLE]))


@on_traefik_services
def test_a_second_way_to_stable_is_not_taken_for_the_split(app, team):
    app.canary(weight(50), PAUSE)
    app.objects[-1]["spec"]["routes"][0]["services"].append(STABLE | {"weight": 9})
    with app.under_load():
        team.wait(phase="Progressing", commit=app.push("v2"), says="also leads to the pods")
        assert team.status()["confirmedWeight"] == 0
        team.give("abort")
        eventually(lambda: not team.status()["traffic"]["pending"])
        app.settled("v1", "Degraded")


@pytest.mark.real_routers("traefik-2")
@pytest.mark.parametrize("rule", ["HostRegexp(`{host:.+}`)", "PathPrefix(`/{rest:.*}`)"])
def test_a_rival_with_the_variables_of_traefik_2_is_named(app, team, rule):
    app.canary(weight(50), PAUSE)
    rival = clone(app.objects[-1])
    rival["metadata"] = {"name": "old", "namespace": team.namespace}
    rival["spec"]["routes"][0].update(match=rule, priority=1000, services=[STABLE])
    app.objects.append(rival)
    team.cleanup.callback(team.client.delete, key_of(rival))
    app.held_and_aborted("takes the requests of")
