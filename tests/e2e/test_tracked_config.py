"""`trackConfig`: the ConfigMaps and Secrets that pods use are part of their revision."""

from base64 import b64decode

from plans.objects import CONFIG_MAP, POD, SECRET
from tests.support import apps
from tests.support.apps import PAUSE, weight
from tests.support.pods import pods
from tests.support.waiting import eventually


def files(version, colour, password):
    strategy = apps.canary(weight(50), PAUSE)
    rollout = apps.rollout(version, strategy, replicas=2, trackConfig=True, revisionHistoryLimit=0)
    spec = rollout["spec"]["template"]["spec"]
    spec["containers"][0]["envFrom"] = [{"secretRef": {"name": "app"}}]
    spec["volumes"] = [{"name": "settings", "configMap": {"name": "app"}}]
    common = {"apiVersion": "v1", "metadata": {"name": "app"}}
    config = [
        {**common, "kind": "ConfigMap", "data": {"colour": colour}},
        {**common, "kind": "Secret", "stringData": {"password": password}},
    ]
    return {"rollout.yaml": [rollout], "config.yaml": config}


def test_an_edit_of_config_is_a_canary_and_an_abort_restores_it(team):
    team.repository.commit({"objects.yaml": apps.network(team.namespace)})
    team.start()
    team.wait(phase="Healthy", commit=team.push(files("v1", "red", "first")))

    team.wait(phase="Paused", commit=team.push(files("v2", "blue", "second")))
    assert _config(team) == [("blue", "second"), ("red", "first"), ("red", "first")]
    assert "second" not in str(team.client.get(team.key()))
    team.give("abort")
    team.wait_for_sizes(v1=2)
    for name in pods(team, "v1"):
        team.client.delete(POD.key(team.namespace, name))
    eventually(lambda: _config(team) == [("red", "first")] * 2)

    team.wait(phase="Paused", commit=team.push(files("v1", "green", "first")))
    assert _config(team) == [("green", "first"), ("red", "first"), ("red", "first")]
    team.give("promote")
    team.wait(phase="Healthy")
    eventually(lambda: _config(team) == [("green", "first")] * 2)
    eventually(lambda: len(_copies(team)) == 2)


def _config(team):
    """What each pod reads."""
    found = []
    for spec in (pod["spec"] for pod in pods(team).values()):
        settings = team.get(CONFIG_MAP, spec["volumes"][0]["configMap"]["name"])
        secret = team.get(SECRET, spec["containers"][0]["envFrom"][0]["secretRef"]["name"])
        assert settings["immutable"] and secret["immutable"]
        found.append((settings["data"]["colour"], b64decode(secret["data"]["password"]).decode()))
    return sorted(found)


def _copies(team):
    listed = (
        obj for kind in (CONFIG_MAP, SECRET) for obj in team.client.list(kind, team.namespace)
    )
    return [obj for obj in listed if obj.get("immutable")]
