"""Routes that Istio accepts but does not serve as written, and changes that arrive out of order."""

from contextlib import contextmanager

import pytest

from plans.errors import ApiError
from plans.objects import key_of
from routers.istio.config import DESTINATION_RULE, VIRTUAL_SERVICE
from tests.real_routers.adapters.istio import to
from tests.real_routers.test_scenarios import ONE_POD
from tests.support import workloads
from tests.support.apps import PAUSE, weight
from tests.support.waiting import consistently, eventually

on_gateway = pytest.mark.real_routers("istio-gateway")
on_sidecar = pytest.mark.real_routers("istio-sidecar")


@on_gateway
def test_a_port_that_the_canary_lacks_gets_no_weight(app, team):
    app.canary(weight(50), PAUSE)
    # Outside Git, where `validate` cannot see it.
    canary = app.objects.pop(1)
    canary["spec"]["ports"] = [{"name": "http", "port": 80, "targetPort": workloads.PORT}]
    team.sandbox.apply(canary, namespace=team.namespace)
    app.held_and_aborted(f"no cluster for port 8080 of Service {team.namespace}/canary")


@on_gateway
def test_a_subset_that_no_rule_defines_gets_no_weight(app, team):
    app.canary(weight(50), PAUSE)
    app.objects[-1]["spec"]["http"][0]["route"][1] = to("canary", 0, subset="main")
    app.held_and_aborted("no cluster for port 8080 of the subset main")


@on_gateway
def test_a_route_behind_an_older_virtual_service_is_not_confirmed(app, team, router):
    app.canary(weight(50), PAUSE)
    # Of two that are as old, the first by name comes first.
    older = router.virtual_service(team.namespace, {"route": [to("stable")]}, name="aaa")
    team.sandbox.apply(older, namespace=team.namespace)
    app.held_and_aborted(f"VirtualService {team.namespace}/aaa is ahead of it")


@on_gateway
def test_a_header_route_works_beside_a_mirror_of_everything(app, team):
    mirror = {"name": "shadow", "match": [{"path": {"prefix": "/"}}]}
    header = {"name": "qa", "match": [{"headerName": "X-QA", "headerValue": {"exact": "yes"}}]}
    app.canary(ONE_POD, {"setMirrorRoute": mirror}, {"setHeaderRoute": header}, PAUSE)
    with app.under_load():
        app.paused("v2", 0, commit=app.push("v2"), currentStepIndex=3)
        assert app.with_headers({"X-QA": "yes"}).share("v2") == 100


@on_sidecar
def test_two_unnamed_routes_on_one_path_are_told_apart(app, team):
    app.canary(weight(30), PAUSE)
    testers = {"headers": {"x-qa": {"exact": "yes"}}}
    preview = {"match": [testers], "route": [to("app", subset="second")]}
    app.objects[-1]["spec"]["http"].insert(0, preview)
    with app.under_load():
        app.paused("v2", 30, commit=app.push("v2"))
        assert app.with_headers({"X-QA": "yes"}).share("v2") == 100


@on_sidecar
def test_a_headless_service_does_not_hold_up_a_release_by_pod_count(app, team):
    app.strategy = {"canary": {"steps": [weight(50), PAUSE]}}
    peers = workloads.service("peers")
    peers["spec"]["clusterIP"] = "None"
    app.objects = [workloads.service("app"), peers]
    with app.under_load():
        commit = app.push("v2")
        app.paused("v2", 50, commit=commit)
        team.give("promote")
        app.settled("v2", commit=commit)


@on_sidecar
def test_an_arm_keeps_its_subset_while_the_virtual_service_cannot_be_written(app, team):
    arms = [{"name": "canary", "specRef": "canary", "weight": 40}]
    app.canary({"experiment": {"templates": arms, "scaleDownDelaySeconds": 0}}, PAUSE)

    def subsets():
        return len(team.get(DESTINATION_RULE, "app")["spec"]["subsets"])

    with app.under_load():
        app.push("v2")
        team.wait(phase="Paused", says="experiment", timeout=60)
        with _virtual_services_locked(team):
            team.give("promote")
            team.wait(says="locked")
            consistently(lambda: subsets() == 3, seconds=2)
            app.assert_serves("v2", 40)
        eventually(lambda: subsets() == 2, timeout=90)
        app.assert_serves("v2", 0)


@contextmanager
def _virtual_services_locked(team):
    rule = {
        "apiGroups": [VIRTUAL_SERVICE.group],
        "apiVersions": ["*"],
        "operations": ["UPDATE"],
        "resources": ["virtualservices"],
    }
    common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "locked"}}
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]}
    policy = common | {"kind": "ValidatingAdmissionPolicy", "spec": spec}
    spec = {"policyName": "locked", "validationActions": ["Deny"]}
    binding = common | {"kind": "ValidatingAdmissionPolicyBinding", "spec": spec}
    team.sandbox.apply(policy, binding)

    def is_locked():
        key = VIRTUAL_SERVICE.key(team.namespace, "app")
        try:
            team.client.patch(key, {"metadata": {"labels": {"probe": "lock"}}})
        except ApiError:
            return True
        return False

    try:
        eventually(is_locked)
        yield
    finally:
        team.client.delete(key_of(binding))
