"""The application of `apps` as a plain Deployment."""

from plans.objects import DEPLOYMENT, dig
from tests.support import apps


def deployment(version, replicas=4):
    spec = apps.rollout(version, None, replicas=replicas)["spec"]
    del spec["strategy"]
    metadata = {"name": "app"}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def borrowing(strategy, scale_down):
    """A Rollout that takes its template and selector from that Deployment."""
    rollout = apps.rollout("", strategy)
    del rollout["spec"]["template"], rollout["spec"]["selector"]
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "app"}
    rollout["spec"]["workloadRef"] = reference | {"scaleDown": scale_down}
    return rollout


def size(team):
    return team.get(DEPLOYMENT, "app")["spec"]["replicas"]


def available(team):
    return dig(team.get(DEPLOYMENT, "app"), "status", "availableReplicas", default=0)
