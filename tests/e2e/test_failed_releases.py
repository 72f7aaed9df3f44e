"""Releases that fail or are overtaken, and must neither hang nor take the service down."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from plans.objects import REPLICA_SET, ROLLOUT_STATE, key_of
from tests.support import apps
from tests.support.apps import PAUSE, weight
from tests.support.pods import behind, pods, set_ready, starting_slowly
from tests.support.timeline import Timeline
from tests.support.waiting import consistently, eventually


def app(version, routing=apps.NGINX, *, canary=None, **spec):
    strategy = apps.canary(weight(50), PAUSE, routing=routing, **(canary or {}))
    return apps.rollout(version, strategy, **spec)


@pytest.mark.slow
def test_an_abort_that_keeps_its_pods_settles_and_an_edit_of_steps_does_not_lift_it(team):
    kept = {"abortScaleDownDelaySeconds": 0}
    team.deploy(app("v1", canary=kept), apps.network(team.namespace))
    team.wait(phase="Paused", commit=team.push(app("v2", canary=kept)))
    with Timeline(team) as timeline:
        team.give("abort")
        team.wait(phase="Degraded", says="stays off")
        commit = team.push(app("v2", canary=kept | {"steps": [weight(25)]}))
        team.wait(phase="Degraded", commit=commit, says="stays off")
        team.user.audit.clear()
        consistently(lambda: all(each.resource == "events" for each in team.writes()))
    selected = (moment.selected["canary"] for moment in timeline)
    assert [version for version, _ in itertools.groupby(selected)] == ["v2", "v1"]
    assert team.sizes() == {"v1": 4, "v2": 2}


def test_a_canary_that_dies_leaves_no_backend_empty(team):
    """Traefik drops a whole weighted service if one of its entries has no endpoints."""
    team.deploy(app("v1", apps.TRAEFIK), apps.network(team.namespace, apps.TRAEFIK))
    team.wait(phase="Paused", commit=team.push(app("v2", apps.TRAEFIK)))
    set_ready(team, pods(team, "v2"), False)
    team.wait(phase="Progressing", confirmedWeight=0)
    assert behind(team, "canary") == ["v1"] * 4
    with team.load() as load:
        team.give("abort")
        team.wait_for_sizes(v1=4)
        assert behind(team, "canary") == ["v1"] * 4
        assert load.sample(20).share("v1") == 100
    assert load.total.failed == 0


def test_an_overtaken_canary_drains_only_once_the_router_has_let_go_of_it(team):
    team.deploy(app("v1", apps.GATEWAY), apps.network(team.namespace, apps.GATEWAY))
    team.wait(phase="Paused", commit=team.push(app("v2", apps.GATEWAY)))
    set_ready(team, list(pods(team, "v1"))[:1], False)
    with team.load() as load:
        with team.traefik.cut_off():
            commit = team.push(app("v3", apps.GATEWAY))
            team.wait(commit=commit, says="the router to confirm")
            consistently(lambda: behind(team, "canary") == ["v2"] * 2)
        team.wait(phase="Paused", confirmedWeight=50)
        team.wait_for_sizes(v1=4, v3=2)
    assert load.total.failed == 0


def test_a_changed_selector_is_refused_and_is_never_a_first_deploy(team):
    team.deploy(app("v1"), apps.network(team.namespace))
    changed = app("v2")
    changed["spec"]["selector"]["matchLabels"]["tier"] = "web"
    changed["spec"]["template"]["metadata"]["labels"]["tier"] = "web"
    team.push(changed)
    team.wait(says="spec.selector cannot change")
    assert team.sizes() == {"v1": 4}
    team.wait(phase="Paused", commit=team.push(app("v2")), confirmedWeight=50)


@pytest.mark.slow
def test_an_image_that_cannot_be_pulled_is_ended_by_the_deadline_or_by_hand(team):
    team.deploy(app("v1"), apps.network(team.namespace))
    team.push(app("missing", progressDeadlineSeconds=1, progressDeadlineAbort=True))
    team.wait(phase="Degraded", says="Aborted: it made no progress")
    team.wait_for_sizes(v1=4)

    team.push(app("missing-too"))
    team.wait_for_sizes(**{"v1": 4, "missing-too": 2})
    with team.traefik.cut_off():
        team.give("abort")
        team.wait_for_sizes(v1=4)


@pytest.mark.slow
def test_a_pod_that_keeps_coming_back_is_not_progress(team):
    team.deploy(app("v1"), apps.network(team.namespace))
    with starting_slowly(team, "v2", 2) as started:
        team.push(app("v2", progressDeadlineSeconds=2, progressDeadlineAbort=True))
    flapping = itertools.cycle([True, False])

    def aborted():
        if not (reason := team.status()["release"].get("aborted")):
            set_ready(team, started[:1], next(flapping))
        return reason

    assert "no progress" in eventually(aborted)


def test_a_fix_replaces_a_first_revision_that_never_started(team):
    files = {"rollout.yaml": [app("missing")], "objects.yaml": apps.network(team.namespace)}
    team.repository.commit(files)
    team.start()
    team.wait_for_sizes(missing=4)
    team.wait(phase="Healthy", commit=team.push(app("v2")))
    team.wait_for_sizes(v2=4)
    assert team.load().sample(20).share("v2") == 100


@pytest.mark.slow
def test_a_fix_replaces_a_stable_revision_that_has_been_dead_for_a_minute(team):
    dead = team.deploy(app("v1"), apps.network(team.namespace))["stableRevision"]
    set_ready(team, pods(team), False)
    team.wait(phase="Progressing", says=dead)
    team.wait(phase="Healthy", commit=team.push(app("v2")), timeout=120)
    team.wait_for_sizes(v2=4)
    assert team.load().sample(20).share("v2") == 100


@pytest.mark.slow
def test_many_releases_at_once_outlast_a_rival_writer(team):
    names = [f"app{number}" for number in range(6)]

    def files(version):
        strategy = {"canary": {"steps": [weight(50)]}}
        return {"all.yaml": [apps.rollout(version, strategy, replicas=2, name=n) for n in names]}

    def scribble():
        for count in itertools.takewhile(lambda _: not done.wait(0.05), itertools.count()):
            for kind in (REPLICA_SET, ROLLOUT_STATE):
                for obj in team.client.list(kind, team.namespace):
                    note = {"metadata": {"annotations": {"seen": str(count)}}}
                    team.client.patch(key_of(obj), note)

    team.repository.commit(files("v1"))
    team.start()
    for name in names:
        team.wait(name, phase="Healthy")
    done = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        rival = pool.submit(scribble)
        try:
            # Whether a release meets the rival is chance, so there are more until one has.
            for version in ("v2", "v3", "v4", "v5"):
                commit = team.push(files(version))
                ends = [team.wait(n, phase="Healthy", commit=commit, timeout=90) for n in names]
                if has_met := any(each.code == 409 for each in team.writes()):
                    break
        finally:
            done.set()
    rival.result()
    assert has_met
    assert not {entry["type"] for end in ends for entry in end["journal"]} & {"Degraded", "Aborted"}
    assert team.sizes() == {version: 12}
