from dataclasses import replace

import pytest

from daemon.providers.job import JOB
from daemon.providers.providers import Providers
from daemon.providers.settings import ProviderSettings
from plans.objects import POD
from tests.support.analysis import order_of
from tests.support.waiting import eventually
from tests.support.workloads import pod_spec


def job_order(version="v1", **env):
    pod = pod_spec(version, **env) | {"restartPolicy": "Never"}
    return order_of({"job": {"spec": {"backoffLimit": 0, "template": {"spec": pod}}}})


@pytest.fixture
def restarted(sandbox):
    """Providers that remember nothing, as after a restart."""
    return lambda: Providers(sandbox.client, ProviderSettings())


@pytest.mark.parametrize(("code", "phase"), [(0, "Successful"), (1, "Failed")])
def test_one_job_runs_however_often_the_daemon_restarts(sandbox, namespace, restarted, code, phase):
    anchor = {"apiVersion": "v1", "kind": "ConfigMap"}
    made = sandbox.client.create(anchor | {"metadata": {"name": "anchor", "namespace": namespace}})
    owner = anchor | {"name": "anchor", "uid": made["metadata"]["uid"]}
    order = job_order(SANDBOX_EXIT_CODE=code)
    assert eventually(lambda: restarted().measure(order, namespace, owner)).phase == phase
    restarted().abandon(order, namespace)
    [job] = sandbox.client.list(JOB, namespace)
    assert job["metadata"]["ownerReferences"] == [owner]
    assert job["spec"]["ttlSecondsAfterFinished"] == 3600


def test_a_metrics_next_job_replaces_its_last(sandbox, namespace, restarted):
    first = job_order()
    done = eventually(lambda: restarted().measure(first, namespace, None))
    assert restarted().measure(replace(first, id="run/m/1"), namespace, None) is None
    [job] = sandbox.client.list(JOB, namespace)
    assert job["metadata"]["name"] != done.value


def test_an_abandoned_job_is_stopped(sandbox, namespace, restarted):
    order = job_order(SANDBOX_RUN_SECONDS=600)
    assert restarted().measure(order, namespace, None) is None
    eventually(lambda: sandbox.client.list(POD, namespace))
    restarted().abandon(order, namespace)
    assert sandbox.client.list(JOB, namespace) == []


def test_a_job_whose_image_cannot_be_pulled_is_inconclusive(sandbox, namespace, restarted):
    order = job_order("missing")
    assert eventually(lambda: restarted().measure(order, namespace, None)).phase == "Inconclusive"
    assert sandbox.client.list(JOB, namespace) == []


def test_a_job_that_the_cluster_refuses_is_an_error(namespace, restarted):
    order = order_of({"job": {"spec": {"template": {"spec": pod_spec("v1")}}}})
    measured = restarted().measure(order, namespace, None)
    assert (measured.phase, "restartPolicy" in measured.message) == ("Error", True)
