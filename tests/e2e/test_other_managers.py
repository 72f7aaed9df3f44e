"""Fields that are someone else's, fights over those that are not, and immutable ones."""

import base64
import json
import time

import pytest

from plans import labels
from plans.objects import CONFIG_MAP, DEPLOYMENT, SERVICE, Kind, dig
from tests.support import apps
from tests.support.apps import PAUSE, weight
from tests.support.command_line import CommandLine
from tests.support.deployments import deployment
from tests.support.meddling import edit, insisting
from tests.support.syncing import config, data_of
from tests.support.waiting import consistently, eventually
from tests.support.webhooks import admitting

pytestmark = pytest.mark.slow

ACCOUNT = Kind("", "ServiceAccount")
ENV = "/spec/template/spec/containers/0/env"


def start(team, *objects, **source):
    team.repository.commit({"objects.yaml": list(objects)})
    team.start(source)
    eventually(lambda: team.source()["phase"] == "Synced")


def contested(status):
    return next((c["message"] for c in status["conditions"] if c["type"] == "Contested"), None)


def writes_to(team, resource):
    return sum(each.resource == resource for each in team.writes())


def test_entries_that_others_add_stay_and_ignored_fields_are_theirs(team):
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "till"}}
    account["imagePullSecrets"] = [{"name": "ours"}]
    app = deployment("v1", replicas=0)
    app["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "MODE", "value": "x"}]
    rule = {"kind": "ServiceAccount", "name": "t*", "jsonPointers": ["/imagePullSecrets"]}
    start(team, account, app, ignore=[rule])
    theirs = {"op": "add", "value": {"name": "theirs"}}
    edit(team, ACCOUNT.key(team.namespace, "till"), [theirs | {"path": "/imagePullSecrets/-"}])
    edit(team, DEPLOYMENT.key(team.namespace, "app"), [theirs | {"path": f"{ENV}/-"}])

    app["spec"]["strategy"] = {"type": "Recreate"}
    app["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "LEVEL", "value": "1"}]
    team.push({"objects.yaml": [account, app]})
    assert team.source()["phase"] == "Synced"
    assert team.get(ACCOUNT, "till")["imagePullSecrets"] == [{"name": "ours"}, {"name": "theirs"}]
    spec = team.get(DEPLOYMENT, "app")["spec"]
    assert spec["strategy"] == {"type": "Recreate"}
    env = spec["template"]["spec"]["containers"][0]["env"]
    assert [each["name"] for each in env] == ["LEVEL", "theirs"]


def test_a_fight_backs_off_and_is_reported_and_a_commit_does_not_wait_for_it(team):
    start(team, config("settings", mode="ours", level="1"))
    key = CONFIG_MAP.key(team.namespace, "settings")
    with insisting(team, key, {"data": {"mode": "theirs"}}, "rival"):
        message = eventually(lambda: contested(team.source()))
        assert message == f"{key}: rival keeps changing /data/mode"
        assert message in team.source()["message"]
        # The waits are 1, 2 and 4 s.
        before = writes_to(team, "configmaps")
        time.sleep(5)
        assert writes_to(team, "configmaps") - before <= 3
        team.push({"objects.yaml": [config("settings", mode="ours", level="2")]})
        assert data_of(team, "settings")["level"] == "2"
    eventually(lambda: data_of(team, "settings")["mode"] == "ours", timeout=60)


def test_a_fight_over_a_selector_is_reported_and_still_repaired_every_second(team):
    strategy = apps.canary(weight(25), PAUSE)
    team.deploy(apps.rollout("v1", strategy, replicas=1), apps.network(team.namespace))
    key = SERVICE.key(team.namespace, "stable")
    with insisting(team, key, {"spec": {"selector": {labels.REVISION: None}}}, "argocd-controller"):
        message = eventually(lambda: contested(team.status()))
        assert (
            message == f"{key}: argocd-controller keeps changing /spec/selector/{labels.REVISION}"
        )
        eventually(lambda: contested(team.source()) == message)
        shown = CommandLine(team.sandbox.kubeconfig, "-n", team.namespace).ok("status", "app")
        assert f"Attention Contested: {message}" in " ".join(shown.split())
        # Waits that went on doubling would add up to over four minutes.
        before, began = writes_to(team, "services"), time.monotonic()
        eventually(lambda: writes_to(team, "services") - before >= 10)
        assert time.monotonic() - began > 3
    eventually(lambda: labels.REVISION in team.get(SERVICE, "stable")["spec"]["selector"])
    team.wait(phase="Healthy")


def test_a_webhook_that_rewrites_images_and_stamps_the_time_leaves_us_quiet(team):
    def mutate(request):
        notes = dig(request, "object", "metadata", "annotations", default={})
        image = request["object"]["spec"]["template"]["spec"]["containers"][0]["image"]
        changes = {
            "/metadata/annotations": notes | {"checked-at": str(time.time())},
            "/spec/template/spec/containers/0/image": "mirror/" + image.removeprefix("mirror/"),
        }
        patch = [{"op": "add", "path": path, "value": value} for path, value in changes.items()]
        encoded = base64.b64encode(json.dumps(patch).encode()).decode()
        return {"allowed": True, "patchType": "JSONPatch", "patch": encoded}

    rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["replicasets"]}
    rules = [rule | {"operations": ["CREATE", "UPDATE"]}]
    with admitting(team.sandbox, team.namespace, mutate, rules=rules):
        rollout = apps.rollout("v1", apps.canary(weight(25), PAUSE), replicas=1)
        team.deploy(rollout, apps.network(team.namespace))
        assert "checked-at" in team.replica_sets()[0]["metadata"]["annotations"]
        team.sync()
        before = writes_to(team, "replicasets")
        team.sync()
        consistently(lambda: writes_to(team, "replicasets") == before, seconds=2)


@pytest.mark.parametrize(
    "mark",
    [
        {"argocd.argoproj.io/sync-options": "Force=true,Replace=true"},
        {"kustomize.toolkit.fluxcd.io/force": "enabled"},
    ],
    ids=["argo", "flux"],
)
def test_an_immutable_field_is_reported_and_replaces_the_object_only_with_a_mark(team, mark):
    def renamed(label, notes, **spec):
        app = deployment("v1")
        del app["spec"]["replicas"]
        app["metadata"]["annotations"] = notes
        app["spec"]["selector"] = {"matchLabels": {"app": label}}
        app["spec"]["template"]["metadata"]["labels"] = {"app": label}
        app["spec"] |= spec
        return app

    start(team, renamed("a", {}, replicas=2))
    uid = team.get(DEPLOYMENT, "app")["metadata"]["uid"]
    team.push({"objects.yaml": [renamed("b", {"argocd.argoproj.io/sync-options": "Replace=true"})]})
    [error] = team.source()["errors"]
    assert "spec.selector" in error and "immutable" in error and "Force=true" in error

    team.push({"objects.yaml": [renamed("b", mark, minReadySeconds=-1)]})
    assert "is not replaced" in team.source()["errors"][0]
    assert team.get(DEPLOYMENT, "app")["metadata"]["uid"] == uid

    team.push({"objects.yaml": [renamed("b", mark)]})
    eventually(lambda: not team.source()["errors"])
    live = team.get(DEPLOYMENT, "app")
    assert live["metadata"]["uid"] != uid
    assert (live["spec"]["selector"], live["spec"]["replicas"]) == (
        {"matchLabels": {"app": "b"}},
        2,
    )


def test_what_is_marked_to_be_kept_or_is_not_ours_is_not_replaced(team):
    def frozen(name, value, notes):
        obj = config(name, a=value) | {"immutable": True}
        obj["metadata"]["annotations"] = notes
        return obj

    force = {"kustomize.toolkit.fluxcd.io/force": "enabled"}
    team.sandbox.apply(frozen("foreign", "1", {}), namespace=team.namespace)
    start(team, frozen("kept", "1", {"helm.sh/resource-policy": "keep"}))
    team.push({"objects.yaml": [frozen("kept", "2", force), frozen("foreign", "2", force)]})
    errors = "\n".join(team.source()["errors"])
    assert "as it is marked helm.sh" in errors and "did not apply it" in errors
    assert data_of(team, "kept") == data_of(team, "foreign") == {"a": "1"}


def test_a_service_that_a_rollout_uses_is_not_replaced(team):
    network = apps.network(team.namespace)
    team.deploy(apps.rollout("v1", apps.canary(weight(25), PAUSE), replicas=1), network)
    uid = team.get(SERVICE, "stable")["metadata"]["uid"]
    network[0]["spec"]["clusterIP"] = "None"
    network[0]["metadata"]["annotations"] = {"kustomize.toolkit.fluxcd.io/force": "enabled"}
    team.push({"objects.yaml": network})
    eventually(lambda: "as a Rollout uses it" in team.source()["message"])
    assert team.get(SERVICE, "stable")["metadata"]["uid"] == uid
