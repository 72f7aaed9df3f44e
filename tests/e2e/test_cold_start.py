"""What a daemon does before it has listed the cluster."""

from daemon.commands import rollouts
from plans.objects import INGRESS, annotations_of
from tests.support import apps
from tests.support.apps import PAUSE, weight
from tests.support.faulty_api import faulty_api, refuse_wide_lists
from tests.support.waiting import consistently, eventually

EVERYWHERE = {"namespaces": None}


def canary_weight(team):
    notes = map(annotations_of, team.client.list(INGRESS, team.namespace))
    [held] = filter(None, (each.get("nginx.ingress.kubernetes.io/canary-weight") for each in notes))
    return int(held)


def test_an_abort_takes_the_weight_back_before_any_list_of_the_whole_cluster(team):
    api, strategy = faulty_api(team, admin=True), apps.canary(weight(50), PAUSE)
    team.deploy(apps.rollout("v1", strategy), apps.network(team.namespace), EVERYWHERE)
    team.push(apps.rollout("v2", strategy))
    team.wait(phase="Paused", confirmedWeight=50)

    with team.load() as load:
        team.daemon.stop()
        rollouts.give(team.client, team.key(), "abort")
        api.fault = refuse_wide_lists
        team.daemon.start()
        eventually(lambda: canary_weight(team) == 0)
        assert team.sizes().keys() == {"v1", "v2"}
        api.fault = lambda request: None
        team.wait(phase="Degraded", confirmedWeight=0)
    assert load.total.failed == 0


def test_an_abort_that_only_waits_for_its_witness_gets_no_head_start(team):
    api, strategy = faulty_api(team, admin=True), apps.canary(weight(50), PAUSE)
    team.deploy(apps.rollout("v1", strategy), apps.network(team.namespace), EVERYWHERE)
    team.push(apps.rollout("v2", strategy))
    team.wait(phase="Paused", confirmedWeight=50)
    paths = []

    def record(request):
        paths.append(request.path)
        return refuse_wide_lists(request)

    with team.traefik.cut_off():
        team.give("abort")
        team.wait(wantedWeight=0, confirmedWeight=50)
        team.daemon.stop()
        api.fault = record
        team.daemon.start()
        eventually(lambda: any(path.endswith("/rolloutstates") for path in paths))
        consistently(lambda: not any(path.endswith("/rolloutstates/app") for path in paths), 2)
