"""Restarts, which replace the pods of a revision by eviction."""

from datetime import UTC, datetime, timedelta

import pytest

from plans.objects import Kind, dig
from tests.support import apps
from tests.support.pods import held, pods
from tests.support.timeline import Timeline
from tests.support.waiting import consistently, eventually

BUDGET = Kind("policy", "PodDisruptionBudget")


def budget(least):
    spec = {"minAvailable": least, "selector": {"matchLabels": {"app": "app"}}}
    metadata = {"name": "app"}
    return {"apiVersion": "policy/v1", "kind": BUDGET.name, "metadata": metadata, "spec": spec}


def test_a_restart_keeps_to_a_disruption_budget_that_is_stricter_than_max_unavailable(team):
    network = apps.network(team.namespace)
    rollout = apps.rollout("v1", apps.canary(maxUnavailable=3))
    revision = team.deploy(rollout, [*network, budget(4)])["stableRevision"]
    eventually(lambda: dig(team.get(BUDGET, "app"), "status", "currentHealthy") == 4)
    old = pods(team).keys()
    with Timeline(team) as timeline, team.load() as load:
        team.give("restart")
        eventually(lambda: any(each.code == 429 for each in team.writes()))
        team.wait(phase="Progressing", says="disruption budget")
        assert pods(team).keys() == old

        team.push({"objects.yaml": [*network, budget(3)]})
        team.wait(phase="Healthy", currentRevision=revision, timeout=90)
    assert old.isdisjoint(pods(team))
    assert min(moment.ready.total() for moment in timeline) == 3
    assert load.total.failed == 0


@pytest.mark.slow
def test_restart_at_replaces_a_lone_pod_only_once_another_is_ready(team):
    team.deploy(apps.rollout("v1", apps.canary(), replicas=1), apps.network(team.namespace))
    [old] = pods(team)
    soon = (datetime.now(UTC) + timedelta(seconds=2)).strftime("%Y-%m-%dT%H:%M:%SZ")
    with Timeline(team) as timeline, team.load() as load:
        with held(team, "v1"):
            team.push(apps.rollout("v1", apps.canary(), replicas=1, restartAt=soon))
            team.wait_for_sizes(v1=2)
            consistently(lambda: old in pods(team), seconds=0.5)
        eventually(lambda: old not in pods(team))
        team.wait(phase="Healthy", replicas=1)
    assert len(team.replica_sets()) == 1
    assert min(moment.ready.total() for moment in timeline) == 1
    assert load.total.failed == 0
