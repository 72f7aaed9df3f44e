"""The one list of scenarios that every real router goes through, under load."""

import pytest

from plans.objects import POD, SERVICE
from plans.pods.revisions import Pod
from tests.real_routers.application import SAMPLE
from tests.support.apps import PAUSE, weight
from tests.support.waiting import consistently, eventually

pytestmark = pytest.mark.real_routers

ONE_POD = {"setCanaryScale": {"replicas": 1}}


def test_release(app, team):
    app.canary(weight(20), PAUSE, weight(60), PAUSE)
    with app.under_load():
        commit = app.push("v2")
        for share in (20, 60):
            app.paused("v2", share, commit=commit)
            team.give("promote")
        app.settled("v2", commit=commit)


def test_abort(app, team):
    app.canary(weight(50), PAUSE)
    with app.under_load():
        app.paused("v2", 50, commit=app.push("v2"))
        team.give("abort")
        app.settled("v1", "Degraded")


def test_new_revision_in_mid_release(app, team):
    app.canary(weight(30), PAUSE, weight(60), PAUSE)
    with app.under_load():
        app.paused("v2", 30, commit=app.push("v2"))
        team.give("promote")
        app.paused("v2", 60)
        commit = app.push("v3")
        app.paused("v3", 30, commit=commit)
        app.assert_serves("v2", 0)
        team.give("promote", full=True)
        app.settled("v3", commit=commit)


def test_header_route(app, team):
    value = "qa team@example.com"
    match = [{"headerName": "X-Canary", "headerValue": {"exact": value}}]
    added, removed = ({"setHeaderRoute": {"name": "qa", **more}} for more in ({"match": match}, {}))
    app.canary(ONE_POD, added, PAUSE, weight(40), PAUSE, weight(0), removed, PAUSE)
    with app.under_load():
        app.paused("v2", 0, commit=app.push("v2"), currentStepIndex=2)
        assert app.with_headers({"X-Canary": value}).share("v2") == 100
        for other in ("always", f"{value}.au"):
            assert app.with_headers({"X-Canary": other}).share("v2") == 0
        team.give("promote")
        app.paused("v2", 40)
        assert app.with_headers({"X-Canary": value}).share("v2") == 100
        team.give("promote")
        app.paused("v2", 0, currentStepIndex=7)
        assert app.with_headers({"X-Canary": value}).share("v2") == 0
        team.give("abort")
        app.settled("v1", "Degraded")


def test_mirror_route(app, team):
    mirror = {"name": "shadow", "percentage": 50, "match": [{"path": {"prefix": "/"}}]}
    app.canary(ONE_POD, {"setMirrorRoute": mirror}, PAUSE, weight(30), PAUSE)
    with app.under_load():
        commit = app.push("v2")
        app.paused("v2", 0, commit=commit, currentStepIndex=2)
        before = app.received()
        assert app.load.sample(SAMPLE).share("v2") == 0

        def half_is_copied():
            since = app.received() - before
            assert 100 * since["v2"] / since["v1"] == app.about(50, by_chance=True)

        eventually(half_is_copied, timeout=3)
        team.give("promote")
        app.paused("v2", 30)
        team.give("promote")
        app.settled("v2", commit=commit)


@pytest.mark.parametrize("ending", ["promote", "abort"])
def test_experiment(app, team, ending):
    arms = [
        {"name": "baseline", "specRef": "stable", "weight": 20},
        {"name": "canary", "specRef": "canary", "weight": 20},
    ]
    app.canary({"experiment": {"templates": arms, "scaleDownDelaySeconds": 0}})
    with app.under_load():
        services = len(team.client.list(SERVICE, team.namespace))
        commit = app.push("v2")
        status = team.wait(phase="Paused", says="experiment", timeout=60)
        assert status["traffic"]["confirmed"]["backends"][0]["weight"] == 60
        served = app.load.sample(SAMPLE)
        stable = 100 * served.revisions[status["stableRevision"]] / SAMPLE
        shares = stable, served.share("v1") - stable, served.share("v2")
        assert shares == tuple(map(app.about, (60, 20, 20))), served

        team.give(ending)
        if ending == "promote":
            app.settled("v2", commit=commit)
        else:
            team.wait_for_sizes(v1=2)
            app.settled("v1", "Degraded")
        eventually(lambda: len(team.client.list(SERVICE, team.namespace)) == services)


def test_ping_pong(app, team):
    sides = {"pingService": "ping", "pongService": "pong"}
    app.canary(weight(30), PAUSE, services=("ping", "pong"), pingPong=sides)
    with app.under_load():
        for version in ("v2", "v3"):
            commit = app.push(version)
            app.paused(version, 30, commit=commit)
            team.give("promote")
            app.settled(version, commit=commit)


def test_blue_green(app, team):
    app.blue_green(autoPromotionEnabled=False)
    with app.under_load():
        commit = app.push("v2")
        app.paused("v2", 0, commit=commit)
        team.give("promote")
        app.settled("v2", commit=commit)


def test_terminating_pods(app, team, router):
    if router.uses_terminating_pods:
        pytest.skip(f"{router.name}: this version uses a pod until it has stopped")
    app.by_pod_count(maxSurge="100%", maxUnavailable=0)
    slow_to_stop = {"env": {"SANDBOX_STOP_SECONDS": 30}}

    def terminating():
        return [pod for pod in team.client.list(POD, team.namespace) if Pod(pod).leaving]

    with app.under_load(**slow_to_stop):
        # While the new pods wait to count as available, the witness has time to see them.
        commit = app.push("v2", minReadySeconds=10)
        eventually(lambda: app.load.sample(SAMPLE // 8).share("v2") > 30, timeout=60)
        consistently(lambda: not terminating(), seconds=3)
        with router.frozen():
            eventually(lambda: len(terminating()) == 2, timeout=30)
            team.wait(phase="Progressing", says="still has terminating pods")
            assert app.load.sample(SAMPLE // 8).share("v1")
        app.settled("v2", commit=commit)
        assert len(terminating()) == 2


def test_frozen_controller(app, team, router):
    app.canary(weight(20), PAUSE, weight(50), PAUSE)
    with app.under_load():
        app.paused("v2", 20, commit=app.push("v2"))
        with router.frozen():
            team.give("promote")
            team.wait(wantedWeight=50)
            consistently(lambda: team.status()["confirmedWeight"] == 20, seconds=3)
            app.assert_serves("v2", 20)
        app.paused("v2", 50)

        with router.frozen():
            team.give("abort")
            team.wait(wantedWeight=0)
            consistently(lambda: team.sizes().get("v2"), seconds=3)
            assert team.status()["confirmedWeight"] == 50
            app.assert_serves("v2", 50)
        app.settled("v1", "Degraded")


def test_ready_but_unhealthy_canary(app, team, router):
    """A router that checks pods sends it nothing. Any other sends it the confirmed share."""
    app.canary(weight(30), PAUSE)
    broken = {"SANDBOX_ERROR_RATE": 1}
    with app.under_load(broken=None if router.checks_health else "v2"):
        if router.checks_health:
            with router.failing_checks(team.namespace, "v2"):
                team.wait(phase="Progressing", commit=app.push("v2", env=broken), says="healthy")
                consistently(lambda: team.status()["confirmedWeight"] == 0, seconds=3)
                app.assert_serves("v2", 0)
                team.give("abort")
                app.settled("v1", "Degraded")
        else:
            app.paused("v2", 30, commit=app.push("v2", env=broken))
            team.give("abort")
            app.settled("v1", "Degraded")
        app.paused("v3", 30, commit=app.push("v3"))
