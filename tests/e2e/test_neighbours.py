"""Two teams share a daemon. One's faults are made in a proxy, and last for the whole test."""

import itertools

import pytest

from daemon.cluster.leases import LEASE, lease_name
from daemon.commands import sources
from daemon.sandbox.repository import Repository
from plans.objects import SOURCE_STATE, Kind
from tests.support import apps
from tests.support.apps import PAUSE, weight
from tests.support.command_line import CommandLine
from tests.support.faulty_api import Fault, FaultyApi, faulty_api
from tests.support.syncing import config, holder
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

HANG = Fault(delay=3600)


def app(version):
    return apps.rollout(version, apps.canary(weight(50), PAUSE), replicas=2)


class Neighbour:
    """Its source has a namespace of its own, and the team is in the middle of a release."""

    def __init__(self, team, **settings):
        self.api = faulty_api(team, admin=True)
        self.namespace = f"{team.namespace}-other"
        self.key = SOURCE_STATE.key(team.namespace, "other")
        self.repository = Repository(team.sandbox.new_folder("other"))
        team.sandbox.create_namespace(self.namespace)
        team.cleanup.callback(team.client.delete, Kind("", "Namespace").key("", self.namespace))
        self.commit("1")
        theirs = {"name": "other", "url": self.repository.url, "interval": "1h"}
        theirs |= {"namespace": self.namespace, "namespaces": [self.namespace]}
        self.sources = [*team.settings()["sources"], theirs]
        team.deploy(app("v1"), apps.network(team.namespace), sources=self.sources, **settings)
        team.push(app("v2"))
        team.wait(phase="Paused", confirmedWeight=50)

    def commit(self, value):
        self.repository.commit({"a.yaml": [config(f"c{n}", v=value) for n in range(40)]})

    def spoil(self, method, fault):
        """Returns the requests for its ConfigMaps that have met the fault."""
        met = []

        def meet(request):
            if request.method == method and f"/{self.namespace}/configmaps" in request.path:
                met.append(request)
                return fault
            return None

        self.api.fault = meet
        return met


def aborts_and_syncs(team):
    team.give("abort")
    team.wait(phase="Degraded", confirmedWeight=0)
    commit = team.push(app("v3"))
    assert (team.source()["phase"], team.source()["commit"]) == ("Synced", commit)
    team.wait(phase="Paused", commit=commit)


def test_writes_that_hang_in_one_namespace_hold_up_no_other_team(team):
    neighbour = Neighbour(team)
    hanging = neighbour.spoil("PATCH", HANG)
    neighbour.commit("2")
    sources.ask(team.client, neighbour.key)
    eventually(lambda: len(hanging) >= 8)
    aborts_and_syncs(team)


@pytest.mark.parametrize("fault", [HANG, Fault(429, "5")], ids=["hangs", "is throttled"])
def test_a_list_that_does_not_end_holds_up_no_other_team_even_after_a_takeover(team, fault):
    neighbour = Neighbour(team, leaseDuration=3)
    lists = neighbour.spoil("GET", fault)
    generation = sources.ask(team.client, neighbour.key)
    eventually(lambda: lists)
    team.client.patch(
        LEASE.key(team.namespace, lease_name("apps")), {"spec": {"holderIdentity": ""}}
    )
    eventually(lambda: "no longer serving" in team.daemon.log.read_text() and holder(team))
    aborts_and_syncs(team)
    assert not sources.has_answered(team.client.get(neighbour.key), generation)


def test_a_kind_that_cannot_be_listed_fails_only_its_source_and_only_until_it_can(team):
    neighbour = Neighbour(team)
    neighbour.spoil("GET", Fault(500))
    cli = CommandLine(team.sandbox.kubeconfig, "-n", team.namespace)
    assert "cannot list ConfigMap: out of order" in cli.fails("sync", "other", "--wait")
    aborts_and_syncs(team)
    neighbour.api.fault = lambda request: None
    eventually(lambda: team.client.get(neighbour.key)["status"]["phase"] == "Synced")


def test_a_third_of_all_requests_throttled_stops_no_start_no_command_and_no_sync(team):
    api, turns = faulty_api(team), itertools.count()
    api.fault = lambda request: None if next(turns) % 3 else Fault(429, "0")
    team.deploy(app("v1"), apps.network(team.namespace))
    with FaultyApi(team.sandbox.user("operator", namespace=team.namespace)) as operator:
        operator.fault = api.fault
        cli = CommandLine(operator.user.kubeconfig, "-n", team.namespace)
        team.push(app("v2"))
        team.wait(phase="Paused", confirmedWeight=50)
        cli.ok("abort", "app")
        team.wait(phase="Degraded", confirmedWeight=0)
        commit = team.repository.commit({"rollout.yaml": [app("v1")]})
        cli.ok("sync", "--wait")
    assert (team.source()["phase"], team.source()["commit"]) == ("Synced", commit)
    assert "cannot " not in team.daemon.log.read_text()
