"""Looking at a team's pods by version, and deciding which of them are ready."""

from contextlib import contextmanager

from daemon.sandbox.traffic.load import Load
from plans.objects import POD, dig
from tests.support import workloads
from tests.support.waiting import eventually


def version_of(pod):
    """Of a pod or a pod template."""
    return pod["spec"]["containers"][0]["image"].rpartition(":")[2]


def is_ready(pod):
    conditions = dig(pod, "status", "conditions", default=())
    ready = any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)
    return ready and "deletionTimestamp" not in pod["metadata"]


def pods(team, version=None):
    """By name, without those that are being deleted."""
    return {
        pod["metadata"]["name"]: pod
        for pod in team.client.list(POD, team.namespace)
        if version in (None, version_of(pod)) and "deletionTimestamp" not in pod["metadata"]
    }


def behind(team, service):
    """The versions of the ready pods that a Service lists."""
    running = pods(team)
    listed = workloads.ready_endpoints(team.client, team.namespace, service)
    return sorted(version_of(running[name]) if name in running else "gone" for name in listed)


def calls_to(team, service):
    """Load from inside the cluster, which passes no router."""
    return Load(workloads.service_url(team.client, team.namespace, service), rate=30)


def held(team, version):
    """Within this block, new pods of a version stay unready."""
    return team.sandbox.node.hold(f"app:{version}", team.namespace)


def set_ready(team, names, ready):
    node = team.sandbox.node
    keys = {POD.key(team.namespace, name) for name in names}
    eventually(lambda: keys <= {pod.key for pod in node.pods()})
    for name in names:
        node.set_ready(team.namespace, name, ready)


@contextmanager
def starting_slowly(team, version, count):
    """Yields a list of the `count` pods that the block starts. They await `set_ready`."""
    before, started = pods(team, version).keys(), []
    with held(team, version):
        yield started
        eventually(lambda: len(pods(team, version).keys() - before) == count)
        started += pods(team, version).keys() - before
        set_ready(team, started, False)


def scale(team, replicas):
    """As an autoscaler does it."""
    team.client.patch(team.key(), {"spec": {"replicas": replicas}}, subresource="scale")
