"""Several daemons on one cluster. tests/bench/failover.py times what is only ordered here."""

import secrets
import signal

import pytest

from daemon.cluster.leases import LEASE
from daemon.commands import rollouts
from daemon.sandbox.repository import Repository
from plans.objects import CONFIG_MAP, Kind, dig
from tests.support import apps
from tests.support.apps import PAUSE, weight
from tests.support.syncing import (
    SlowGit,
    config,
    data_of,
    git_away,
    holder,
    request,
    served_by,
    tamper,
    wait_until_running,
)
from tests.support.waiting import consistently, eventually

SHORT_LEASE = 3


def app(version):
    return apps.rollout(version, apps.canary(weight(25), PAUSE, weight(50), PAUSE))


def add_replica(team, name, source=None, **settings):
    """Each has an audit log of its own."""
    user = team.account(name)
    daemon = team.start(source, user=user, **settings)
    wait_until_running(daemon)
    return daemon, user.audit


def changes(audit):
    return [each for each in audit.writes() if each.resource not in ("leases", "events")]


@pytest.mark.slow
def test_a_release_outlives_a_shutdown_and_a_kill_with_one_writer_at_a_time(team):
    settings = {"syncToken": {"env": "TOKEN"}, "env": {"TOKEN": "open sesame"}}
    files = {"rollout.yaml": [app("v1")], "objects.yaml": apps.network(team.namespace)}
    team.repository.commit(files)
    # This Lease outlasts the test, so only a handover can free it.
    first, first_audit = add_replica(team, "first", leaseDuration="1h", **settings)
    second, second_audit = add_replica(team, "second", leaseDuration=SHORT_LEASE, **settings)
    team.wait(phase="Healthy")

    with team.load() as load:
        team.repository.commit({"rollout.yaml": [app("v2")]})
        reply = request(second, "POST", "/sync", headers={"Authorization": "Bearer open sesame"})
        assert reply.status == 202
        team.wait(phase="Paused", confirmedWeight=25)
        assert [(each.resource, each.subresource) for each in changes(second_audit)] == [
            ("sourcestates", "")
        ]
        second_audit.clear()

        assert first.stop() == 0
        team.give("promote")
        team.wait(phase="Paused", confirmedWeight=50)
        assert changes(first_audit)[-1].answered < changes(second_audit)[0].received

        _, third_audit = add_replica(team, "third", **settings)
        second.stop(signal.SIGKILL)
        team.give("promote")
        team.wait(phase="Healthy")
        team.wait_for_sizes(v2=4)
    assert load.total.failed == 0
    last_renewal = [each for each in second_audit.writes() if each.resource == "leases"][-1]
    assert changes(third_audit)[0].received - last_renewal.received >= SHORT_LEASE


@pytest.mark.slow
def test_a_replica_frozen_past_its_lease_writes_nothing_when_it_wakes(team):
    objects = [*apps.network(team.namespace), config("app", a="1")]
    team.deploy(app("v1"), objects, leaseDuration=SHORT_LEASE)
    frozen, audit = team.daemon, team.user.audit
    team.push(app("v2"))
    team.wait(phase="Paused", confirmedWeight=25)
    successor, _ = add_replica(team, "successor")

    frozen.send(signal.SIGSTOP)
    eventually(lambda: served_by(successor))
    identity = holder(team)
    # It will wake to a cluster that differs from its commit, with nobody else to mend that first.
    team.push({"objects.yaml": [*objects[:-1], config("app", a="2")]})
    team.sync(suspend=True)
    tamper(team, "app", a="by hand")
    rollouts.give(team.client, team.key(), "abort")
    team.wait_for_sizes(v1=4)

    audit.clear()
    frozen.send(signal.SIGCONT)
    eventually(lambda: not served_by(frozen))
    consistently(lambda: not changes(audit), seconds=1.5)
    assert holder(team) == identity and data_of(team, "app") == {"a": "by hand"}

    # Its own commit is old, and is not applied while Git cannot say which is the latest.
    commit = team.source()["commit"]
    with git_away(team.repository):
        assert successor.stop() == 0
        status = team.sync(suspend=False)
    assert (status["phase"], status["commit"]) == ("Failed", commit)
    assert data_of(team, "app") == {"a": "by hand"}
    team.sync()
    assert data_of(team, "app") == {"a": "2"}


@pytest.fixture
def homes(team):
    """Two more namespaces, by the name of the source that is kept to each."""
    homes = {name: f"{name}-{secrets.token_hex(4)}" for name in ("apps", "shop")}
    for home in homes.values():
        team.sandbox.create_namespace(home)
    yield homes
    for home in homes.values():
        team.client.delete(Kind("", "Namespace").key("", home))


@pytest.mark.slow
def test_replicas_share_the_sources_and_each_caches_only_its_own(team, homes, tmp_path):
    git, sources = SlowGit(tmp_path), []
    for name, home in homes.items():
        repository = Repository(team.sandbox.new_folder("repository"))
        repository.commit({"config.yaml": [config("app", a="1")]})
        scope = {"namespace": home, "namespaces": [home]}
        sources.append({"name": name, "url": repository.url, "interval": "500ms", **scope})
    settings = {"sources": sources, "leaseDuration": SHORT_LEASE}
    first, first_audit = add_replica(team, "first", env=git.env, **settings)
    eventually(lambda: served_by(first) == homes.keys())
    # A sync that outlasts its Lease reads the namespace once more.
    git.hold(lambda: first.send(signal.SIGHUP))
    second, second_audit = add_replica(team, "second", **settings)

    def is_mended(home):
        key = CONFIG_MAP.key(home, "app")
        eventually(lambda: team.client.get(key))
        team.client.patch(key, {"data": {"a": "drift"}})
        return eventually(lambda: dig(team.client.get(key), "data", "a") == "1")

    def reads_of(audit):
        """Every scheduled sync lists all that is cached."""
        audit.clear()
        eventually(lambda: sum(each.resource == "configmaps" for each in audit.requests()) >= 3)
        return {each.namespace for each in audit.requests()} - {team.namespace, ""}

    eventually(lambda: len(served_by(first)) == len(served_by(second)) == 1)
    git.release()
    assert all(map(is_mended, homes.values()))
    for daemon, audit in ((first, first_audit), (second, second_audit)):
        eventually(lambda d=daemon, a=audit: reads_of(a) == {homes[name] for name in served_by(d)})
    assert served_by(first) != served_by(second)

    assert second.stop() == 0
    eventually(lambda: served_by(first) == homes.keys())
    assert all(map(is_mended, homes.values()))
    assert len(team.client.list(LEASE, team.namespace)) == 3
