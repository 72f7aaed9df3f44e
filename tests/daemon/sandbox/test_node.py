import time

import pytest

from daemon.sandbox.traffic.load import Load
from plans.errors import ApiError
from plans.objects import POD, Kind, dig
from tests.support.waiting import consistently, eventually
from tests.support.workloads import pod_spec, ready_endpoints, replica_set, service, service_url


@pytest.fixture
def app(sandbox, namespace):
    """Requests straight to a Service that selects every version."""
    sandbox.apply(service("app"), namespace=namespace)
    return Load(service_url(sandbox.client, namespace, "app"))


def waiting_reasons(sandbox, namespace):
    return [
        dig(container, "state", "waiting", "reason")
        for pod in sandbox.client.list(POD, namespace)
        for container in pod["status"].get("containerStatuses", ())
    ]


def test_a_service_answers_as_the_ready_pods_in_its_endpoint_slices(sandbox, namespace, app):
    eventually(lambda: app.sample(1).failures == {"HTTP 503": 1})

    sandbox.apply(replica_set("v1", 2), replica_set("v2"), namespace=namespace)
    eventually(lambda: app.sample(6).versions == {"v1": 4, "v2": 2})
    first, second, third = ready_endpoints(sandbox.client, namespace, "app")
    served = app.sample(6)
    assert served.pods == {first: 2, second: 2, third: 2}
    assert served.revisions == {"rev-v1": 4, "rev-v2": 2}

    sandbox.node.set_ready(namespace, first, False)
    eventually(lambda: app.sample(6).pods == {second: 3, third: 3})
    sandbox.node.set_ready(namespace, first, True)
    eventually(lambda: first in app.sample(6).pods)

    sandbox.apply(service("app", "v2"), namespace=namespace)
    eventually(lambda: app.sample(6).pods == {third: 6})

    sandbox.apply(replica_set("v2", 0), namespace=namespace)
    eventually(lambda: app.sample(2).failures == {"HTTP 503": 2})
    eventually(lambda: sandbox.client.get(POD.key(namespace, third)) is None)


def test_a_deleted_pod_stays_until_it_stops_or_its_grace_period_ends(sandbox, namespace, app):
    sandbox.apply(replica_set("v1", SANDBOX_STOP_SECONDS=600), namespace=namespace)
    [name] = eventually(lambda: ready_endpoints(sandbox.client, namespace, "app"))
    key = POD.key(namespace, name)
    sandbox.apply(replica_set("v1", 0), namespace=namespace)
    eventually(lambda: not ready_endpoints(sandbox.client, namespace, "app"))
    consistently(lambda: sandbox.client.get(key), 0.5)
    sandbox.client.request("DELETE", sandbox.client.path(key), {"gracePeriodSeconds": 1})
    eventually(lambda: sandbox.client.get(key) is None)


def test_held_pods_stay_unready_until_released(sandbox, namespace, app):
    with sandbox.node.hold("app:v2", namespace):
        sandbox.apply(replica_set("v2"), replica_set("v1"), namespace=namespace)
        eventually(lambda: app.sample(2).versions["v1"])
        consistently(lambda: app.sample(2).versions == {"v1": 2}, 0.3)
    eventually(lambda: app.sample(2).versions["v2"])


@pytest.mark.parametrize(
    ("pods", "reason"),
    [
        (replica_set("missing"), "ImagePullBackOff"),
        (replica_set("v1", SANDBOX_ERROR_RATE="often"), "CreateContainerConfigError"),
        (replica_set("v1", SANDBOX_EROR_RATE=1), "CreateContainerConfigError"),
    ],
)
def test_a_pod_that_cannot_start_says_why(sandbox, namespace, app, pods, reason):
    sandbox.apply(pods, namespace=namespace)
    eventually(lambda: waiting_reasons(sandbox, namespace) == [reason])
    assert ready_endpoints(sandbox.client, namespace, "app") == []


def test_a_pod_starts_late_and_answers_slowly_with_errors_if_told_to(sandbox, namespace, app):
    began = time.monotonic()
    pods = replica_set(
        "v1", SANDBOX_START_SECONDS=0.4, SANDBOX_LATENCY_MS=200, SANDBOX_ERROR_RATE=1
    )
    sandbox.apply(pods, namespace=namespace)
    eventually(lambda: app.sample(1).failures == {"HTTP 500": 1})
    assert time.monotonic() - began >= 0.6


@pytest.mark.parametrize(("exit_code", "outcome"), [(0, "Complete"), (3, "Failed")])
def test_a_job_ends_as_its_exit_code_says(sandbox, namespace, exit_code, outcome):
    spec = pod_spec("v1", SANDBOX_EXIT_CODE=exit_code) | {"restartPolicy": "Never"}
    job = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "check"},
        "spec": {"backoffLimit": 0, "template": {"spec": spec}},
    }
    sandbox.apply(job, namespace=namespace)

    def conditions():
        live = sandbox.client.get(Kind("batch", "Job").key(namespace, "check"))
        return [entry["type"] for entry in dig(live, "status", "conditions", default=[])]

    eventually(lambda: outcome in conditions())


def test_evictions_remove_pods_within_the_disruption_budget(sandbox, namespace, app):
    client = sandbox.client
    budget = {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "app"},
        "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "app"}}},
    }
    budget_key = Kind("policy", "PodDisruptionBudget").key(namespace, "app")
    sandbox.apply(replica_set("v1", 2), budget, namespace=namespace)
    eventually(lambda: dig(client.get(budget_key), "status", "disruptionsAllowed") == 1)
    first, second = [pod["metadata"]["name"] for pod in client.list(POD, namespace)]

    def evict(name):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        client.request("POST", f"{client.path(POD.key(namespace, name))}/eviction", eviction)

    with sandbox.node.hold("app:v1", namespace):
        evict(first)
        eventually(lambda: client.get(POD.key(namespace, first)) is None)
        with pytest.raises(ApiError, match="disruption budget"):
            evict(second)
