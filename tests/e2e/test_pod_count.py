"""Canaries without a router, where the number of pods divides the traffic."""

import pytest

from plans.objects import INGRESS
from tests.support import apps, routes, workloads
from tests.support.apps import PAUSE, weight
from tests.support.pods import behind, calls_to, held
from tests.support.timeline import Timeline
from tests.support.waiting import consistently, eventually


def app(version, replicas, **canary):
    return apps.rollout(version, {"canary": canary}, replicas=replicas)


def test_steps_and_an_abort_divide_the_pods_within_the_bounds(team):
    steps = [weight(25), PAUSE, weight(95), PAUSE]
    canary = {"steps": steps, "maxSurge": 2, "maxUnavailable": 1, "canaryService": "canary"}
    team.deploy(app("v1", 10, **canary), [workloads.service("app"), workloads.service("canary")])
    with Timeline(team) as timeline, calls_to(team, "app") as load:
        team.push(app("v2", 10, **canary))
        team.wait(phase="Paused", currentStepIndex=1, confirmedWeight=25, proof="endpoints")
        assert behind(team, "app") == ["v1"] * 8 + ["v2"] * 3
        assert behind(team, "canary") == ["v2"] * 3
        team.give("promote")
        team.wait(phase="Paused", currentStepIndex=3, confirmedWeight=95)
        assert behind(team, "app") == ["v1"] + ["v2"] * 10

        team.give("abort")
        team.wait(phase="Degraded", confirmedWeight=0)
        assert behind(team, "app") == behind(team, "canary") == ["v1"] * 10

        team.give("retry")
        team.wait(phase="Paused", currentStepIndex=1)
        team.give("promote", full=True)
        team.wait(phase="Healthy")
        assert behind(team, "app") == ["v2"] * 10
    assert max(moment.sizes.total() for moment in timeline) == 12
    assert min(moment.ready.total() for moment in timeline) >= 9
    assert load.total.failed == 0


def test_the_proof_is_that_of_the_latest_release_and_not_of_the_first_deploy(team):
    service, ingress = workloads.service("app"), routes.ingress("app", team.namespace, "app")
    assert team.deploy(app("v1", 1), [service])["proof"] == "endpoints"

    team.push({"objects.yaml": [service, ingress]})
    team.wait(phase="Healthy", proof="programmed", commit=team.push(app("v2", 1)))

    team.push({"objects.yaml": [service]})
    team.client.delete(INGRESS.key(team.namespace, "app"))
    eventually(lambda: team.load().sample(1).failed)
    team.wait(phase="Healthy", proof="endpoints", commit=team.push(app("v3", 1)))


@pytest.mark.parametrize(
    ("bounds", "stalled", "most", "least"),
    [
        ({"maxSurge": 1, "maxUnavailable": 0}, {"v1": 4, "missing": 1}, 5, 4),
        pytest.param(
            {"maxSurge": 0, "maxUnavailable": "50%"},
            {"v1": 2, "missing": 2},
            4,
            2,
            marks=pytest.mark.slow,
        ),
    ],
    ids=["surge", "unavailable"],
)
def test_a_rolling_update_stops_at_its_bounds_and_a_fix_replaces_it(
    team, bounds, stalled, most, least
):
    team.deploy(app("v1", 4, **bounds), [workloads.service("app")])
    with Timeline(team) as timeline, calls_to(team, "app") as load:
        team.push(app("missing", 4, **bounds))
        team.wait_for_sizes(**stalled)
        consistently(lambda: team.sizes() == stalled, seconds=0.5)
        team.wait(phase="Healthy", commit=team.push(app("v3", 4, **bounds)))
        assert behind(team, "app") == ["v3"] * 4
    assert max(moment.sizes.total() for moment in timeline) == most
    assert min(moment.ready.total() for moment in timeline) == least
    assert load.total.failed == 0


@pytest.mark.slow
def test_a_stable_service_is_never_empty_even_with_one_replica(team):
    canary = {"stableService": "stable", "canaryService": "canary", "steps": [weight(5), PAUSE]}
    team.deploy(app("v1", 1, **canary), apps.services())
    with Timeline(team) as timeline, calls_to(team, "stable") as load:
        with held(team, "v2"):
            team.push(app("v2", 1, **canary))
            team.wait_for_sizes(v1=1, v2=1)
        team.wait(phase="Paused")
        assert (behind(team, "stable"), behind(team, "canary")) == (["v1"], ["v2"])
        team.give("promote")
        team.wait(phase="Healthy")
        assert team.sizes() == {"v2": 1}
    assert all(moment.ready[each] for moment in timeline for each in moment.selected.values())
    assert load.total.failed == 0
