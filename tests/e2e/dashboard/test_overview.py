"""The first page: what comes first on it, and finding one Rollout among many."""

import signal

import pytest

from daemon.sandbox.sandbox import Sandbox
from tests.support import apps
from tests.support.apps import PAUSE, weight
from tests.support.browser import ENTER
from tests.support.dashboard import ACTIONS, admin_token, sign_in
from tests.support.team import Team
from tests.support.waiting import eventually
from tests.support.web import url_of

pytestmark = pytest.mark.slow


def rollout(name, version, *steps, replicas=1):
    made = apps.rollout(version, {"canary": {"steps": [*steps]}}, name=name, replicas=replicas)
    return made | {"metadata": {"name": name, "labels": {"name": name}}}


def policy(*names, **spec):
    chosen = {"matchExpressions": [{"key": "name", "operator": "In", "values": [*names]}]}
    return apps.policy(names[0], selector=chosen, **spec)


def test_what_needs_a_person_comes_first_and_a_timed_pause_does_not(team, browser):
    def files(version):
        rollouts = [
            rollout("a-timed", version, {"pause": {"duration": "1h"}}),
            rollout("b-paused", version, PAUSE),
            rollout("c-unapproved", version),
            rollout("d-aborted", version, PAUSE),
        ]
        return {"plain.yaml": rollouts}

    def routed(version):
        return apps.rollout(version, apps.canary(weight(50)), replicas=2)

    team.repository.commit(files("v1"))
    team.deploy(routed("v1"), apps.network(team.namespace))
    browser.open(url_of(team.daemon))
    browser.wait_for("main", "5 healthy")
    team.push(files("v2") | {"policy.yaml": [policy("c-unapproved", approvals={"count": 1})]})
    team.wait("d-aborted", phase="Paused")
    team.give("abort", "d-aborted")
    with team.traefik.cut_off():
        team.push({"rollout.yaml": [routed("v2")]})
        team.push({"broken.yaml": "kind: ["})
        eventually(lambda: "Its split is not confirmed" in browser.texts(".needs .badge"), 120)
        names = ["app", "d-aborted", "c-unapproved", "b-paused"]
        assert browser.texts(".needs a") == [f"{team.namespace}/{each}" for each in names]
        assert browser.texts(".needs li")[0].startswith("Source apps Failed broken.yaml")
        assert browser.shows(".needs")


def test_a_version_is_followed_through_its_environments_and_a_group_is_one_line(team, browser):
    def files(version):
        stages = [rollout(each, version, PAUSE) for each in ("staging", "eu", "us", "world")]
        return {"all.yaml": [*stages, *(rollout(each, version, PAUSE) for each in ("api", "web"))]}

    def shown(*lines):
        found = [each.replace(f"{team.namespace}/", "") for each in browser.texts(".linked li")]
        assert found == list(lines)
        return True

    team.repository.commit(files("v1"))
    team.start(dashboard=ACTIONS)
    sign_in(browser, url_of(team.daemon), team)
    browser.wait_for("main", "6 healthy")
    policies = [
        policy("eu", "us", after={"name": "staging"}),
        policy("world", after=[{"name": each} for each in ("eu", "us", "staging")]),
        policy("api", "web", together=True),
    ]
    team.push(files("v2") | {"policies.yaml": policies})
    team.wait("staging", says="until it is promoted")
    way = "staging app:v2 {} → eu app:v2 Pausedus app:v2 Paused → world app:v2 Paused"
    group = "api app:v2 {0} with web app:v2 {0}"
    eventually(lambda: shown(way.format("Paused"), group.format("Paused")))

    team.give("promote", "staging")
    team.give("abort", "api")
    eventually(lambda: shown(way.format("Healthy"), group.format("Degraded")))
    browser.type("#filter", "staging")
    eventually(lambda: shown(way.format("Healthy")))
    browser.type("#filter", "web")
    eventually(lambda: shown(group.format("Degraded")))
    browser.click(".linked a[href$='/web']")
    browser.wait_for("#message", "it goes together with api")


@pytest.mark.timeout(1200)
def test_one_of_a_thousand_rollouts_is_found_steered_and_come_back_from(browser, tmp_path):
    names = [f"app-{index:03}" for index in range(999)]

    def last(version):
        return [rollout("zebra", version, PAUSE)]

    # A cluster of its own, so that no other test pays for deleting them.
    with Sandbox(tmp_path / "fleet", proxy=False) as sandbox:
        team = Team(sandbox, "fleet", None)
        with team.cleanup:
            idle = [rollout(each, "v1", replicas=0) for each in names]
            team.repository.commit({"zebra.yaml": last("v1")})
            team.start(dashboard={"actions": True})
            browser.open(url_of(team.daemon))
            team.repository.commit({"idle.yaml": idle})
            team.daemon.send(signal.SIGHUP)
            eventually(lambda: "1000 healthy" in browser.texts("main header span"), 900)
            team.push({"zebra.yaml": last("v2")})

            browser.wait_for(".needs", "fleet/zebra Waits for a person")
            assert browser.shows(".needs a")
            assert browser.texts("td a") == ["zebra", *names[:199]]
            browser.wait_for("main", "And 800 more")

            browser.type("#filter", "app")
            browser.wait_for("main", "And 799 more")
            browser.type("#filter", "app-9")
            browser.reload()
            eventually(lambda: browser.texts("td a") == names[900:])
            # A click alone would leave the link half a pixel from the window's edge.
            browser.centre("a[href$='/app-990']")
            browser.click("a[href$='/app-990']")
            browser.wait_for("h1", "app-990")
            browser.run("history.back()")
            eventually(lambda: browser.shows("a[href$='/app-990']"))
            assert browser.texts("td a") == names[900:] and not browser.shows("#filter")

            browser.type("#filter", "zebra")
            browser.click("td a")
            browser.click("[data-action=Promote]")
            browser.type("#token", admin_token(team) + ENTER)
            browser.wait_for("#outcome", "Done")
            team.wait("zebra", phase="Healthy")
