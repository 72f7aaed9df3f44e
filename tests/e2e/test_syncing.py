"""From Git to the cluster: when a sync runs, what it applies, and what bad input leaves alone."""

import signal
import subprocess
import sys

import pytest

from daemon.commands import sources
from daemon.sandbox.process import Process
from plans.objects import CONFIG_MAP, INGRESS, SERVICE, SOURCE_STATE, Kind, dig
from tests.support import apps
from tests.support.apps import PAUSE, weight
from tests.support.syncing import SlowGit, config, data_of, git_away, tamper
from tests.support.waiting import consistently, eventually

ROLE = {
    "apiVersion": "rbac.authorization.k8s.io/v1",
    "kind": "Role",
    "metadata": {"name": "reader"},
}
BY_POD_COUNT = {"canary": {}}


def configs(names):
    return {"config.yaml": [config(name, a="1") for name in names]}


def test_a_request_or_a_sighup_applies_git_and_leaves_others_fields(team):
    team.repository.commit({"config.yaml": [config("app", a="1", b="1"), ROLE]})
    team.start()
    [skipped] = team.sync()["skipped"]
    assert data_of(team, "app") == {"a": "1", "b": "1"}
    assert "add Role to the source's kinds" in skipped
    assert not team.get(Kind("rbac.authorization.k8s.io", "Role"), "reader")

    tamper(team, "app", a="drift", theirs="1")
    eventually(lambda: data_of(team, "app") == {"a": "1", "b": "1", "theirs": "1"})

    commit = team.repository.commit({"config.yaml": [config("app", a="2")]})
    command = [sys.executable, "-m", "daemon", "sync", "apps", "--wait", "-n", team.namespace]
    subprocess.run([*command, f"--kubeconfig={team.sandbox.kubeconfig}"], check=True)
    assert data_of(team, "app") == {"a": "2", "theirs": "1"}
    assert (team.source()["commit"], team.source()["skipped"]) == (commit, [])

    team.repository.commit({"config.yaml": [config("app", a="3")]})
    team.daemon.send(signal.SIGHUP)
    eventually(lambda: data_of(team, "app")["a"] == "3")

    assert team.sync(suspend=True)["phase"] == "Suspended"
    tamper(team, "app", a="by hand")
    team.push({"config.yaml": [config("app", a="4")]})
    consistently(lambda: data_of(team, "app")["a"] == "by hand", seconds=0.5)
    assert team.sync(suspend=False)["phase"] == "Synced"
    assert data_of(team, "app")["a"] == "4"


@pytest.mark.parametrize(
    "schedule",
    [
        pytest.param({"interval": "300ms"}, id="interval"),
        pytest.param({"interval": "30s", "cron": "* * * * *"}, id="cron", marks=pytest.mark.slow),
    ],
)
def test_the_schedule_finds_a_commit(team, schedule):
    team.repository.commit(configs(["first"]))
    team.start(schedule)
    eventually(lambda: data_of(team, "first"))
    team.repository.commit(configs(["first", "second"]))
    eventually(lambda: data_of(team, "second"), timeout=90)


def test_a_request_during_a_sync_or_a_shutdown_is_never_lost(team, tmp_path):
    git = SlowGit(tmp_path)
    team.repository.commit(configs(["first"]))
    team.start(env=git.env)
    team.sync()

    def ask():
        return sources.ask(team.client, team.source_key)

    def hang_up():
        team.daemon.send(signal.SIGHUP)

    for name, request in (("asked", ask), ("hung-up", hang_up)):
        git.hold(request)
        commit = team.repository.commit(configs([name]))
        request()
        git.release()
        eventually(lambda commit=commit: team.source()["commit"] == commit)
        assert data_of(team, name)

    team.sync()
    before = team.source()
    team.repository.commit(configs(["last"]))
    git.hold(ask)
    # Git hangs for longer than this test may run, so the exit did not wait for it.
    assert team.daemon.stop() == 0
    assert team.source() == before
    git.release()
    team.daemon.start()
    eventually(lambda: team.source()["observedGeneration"] > before["observedGeneration"])
    assert data_of(team, "last")


def test_bad_input_changes_nothing_and_holds_back_only_its_own(team):
    def app(version, **spec):
        return apps.rollout(version, apps.canary(weight(50), PAUSE), replicas=1, **spec)

    def other(version):
        return [apps.rollout(version, BY_POD_COUNT, name="other", replicas=1)]

    network = apps.network(team.namespace)
    files = {"rollout.yaml": [app("v1")], "other.yaml": other("o1"), "objects.yaml": network}
    good = team.repository.commit(files | configs(["spare"]))
    team.start({"prune": True})
    team.wait(phase="Healthy")
    team.wait("other", phase="Healthy")

    with git_away(team.repository):
        assert "cannot fetch" in team.sync()["message"]
    team.push(dict.fromkeys([*files, "config.yaml"]))
    assert "holds no manifests" in team.source()["message"]
    assert (team.source()["phase"], team.source()["commit"]) == ("Failed", good)
    assert team.sizes() == {"v1": 1, "o1": 1} and data_of(team, "spare")

    for obj in network:
        obj["metadata"]["labels"] = {"edited": "yes"}
    commit = team.push(files | {"rollout.yaml": [app("v2", replicsa=2)], "other.yaml": other("o2")})
    assert "rollout.yaml" in team.source()["message"] and "replicsa" in team.source()["message"]
    team.wait("other", phase="Healthy", commit=commit)
    team.wait(phase="Healthy", commit=good, says="What Git has now is not used")
    team.wait_for_sizes(v1=1, o2=1)
    assert not _is_edited(team, SERVICE, "stable") and not _is_edited(team, INGRESS, "app")
    assert data_of(team, "spare")

    team.push(app("v2"))
    team.wait(phase="Paused", confirmedWeight=50)
    eventually(lambda: _is_edited(team, SERVICE, "stable") and _is_edited(team, INGRESS, "app"))
    assert not data_of(team, "spare")


@pytest.mark.slow
def test_pruning_waits_for_approval_and_for_a_replacement_that_the_cluster_accepts(team):
    role = ROLE | {"kind": "ClusterRole", "metadata": {"name": team.namespace}}
    role_key = Kind("rbac.authorization.k8s.io", "ClusterRole").key("", team.namespace)
    team.sandbox.apply(config("theirs", a="1"), namespace=team.namespace)
    team.repository.commit(configs("abcdef") | {"role.yaml": [role]})
    team.start({"prune": True, "kinds": ["ClusterRole"]})
    eventually(lambda: team.client.get(role_key))
    team.push({"role.yaml": None})
    assert not team.client.get(role_key)

    refused = apps.services()[0]
    refused["spec"]["clusterIP"] = "192.0.2.1"
    team.push(configs("abcde") | {"service.yaml": [refused]})
    assert team.source()["phase"] == "Failed" and data_of(team, "f")
    team.push({"service.yaml": None})
    assert team.source()["phase"] == "Synced" and not data_of(team, "f")

    commit = team.push(configs("a"))
    assert "--prune" in team.source()["message"] and len(team.source()["leftBehind"]) == 4
    assert data_of(team, "b")
    assert team.sync(pruneApproved=commit)["leftBehind"] == []
    left = {each["metadata"]["name"] for each in team.client.list(CONFIG_MAP, team.namespace)}
    assert left == {"a", "theirs"}


@pytest.mark.slow
def test_one_changed_file_among_many_is_parsed_and_written_alone(team):
    def file(number, version):
        rollout = apps.rollout(version, BY_POD_COUNT, name=f"app{number}", replicas=0)
        return {f"app{number}.yaml": [rollout, config(f"config{number}", a="1")]}

    for number in range(12):
        team.repository.commit(file(number, "v1"))
    team.start()
    for number in range(12):
        team.wait(f"app{number}", phase="Healthy")
    # Each ReplicaSet is created, and then marked as promoted.
    eventually(lambda: sum(each.resource == "replicasets" for each in team.writes()) == 24)
    team.user.audit.clear()

    commit = team.push(file(7, "v2"))
    team.wait("app7", phase="Healthy", commit=commit)
    assert {each.name.partition("-")[0] for each in team.writes()} == {"app7", "apps"}
    fetches = [line for line in team.daemon.log.read_text().splitlines() if "fetched" in line]
    assert [line.partition("parsed=")[2].split()[0] for line in fetches] == ["12", "1"]


def test_run_follows_a_repository_without_a_settings_file(sandbox, team):
    team.repository.commit({"prod/a.yaml": [config("chosen", team.namespace, a="1")]})
    team.repository.commit({"test/a.yaml": [config("other", team.namespace, a="1")]})
    folder = sandbox.new_folder("daemon")
    command = [sys.executable, "-m", "daemon", "run", f"--repo={team.repository.path}"]
    command += ["--ref=main", "--path=prod", "--listen=127.0.0.1:0"]
    daemon = Process(command, folder / "log", {"KUBECONFIG": str(sandbox.kubeconfig)})
    key = SOURCE_STATE.key("default", "default")
    team.cleanup.callback(team.client.delete, key)
    team.cleanup.callback(daemon.stop)

    daemon.wait_until(lambda: data_of(team, "chosen"))
    eventually(lambda: dig(team.client.get(key), "status", "phase") == "Synced")
    assert not data_of(team, "other")
    assert daemon.stop(signal.SIGTERM) == 0


def _is_edited(team, kind, name):
    return "edited" in team.get(kind, name)["metadata"]["labels"]
