"""The dashboard, in a real browser."""

from tests.support import apps
from tests.support.apps import PAUSE, weight
from tests.support.browser import Browser
from tests.support.waiting import eventually
from tests.support.web import ask, token_of, url_of

MARKUP = '<img src="x" onerror="document.title = 1"> & <b>bold</b>'
PASSWORD = "only-for-the-pods"


def template(prometheus):
    provider = {"prometheus": {"address": prometheus.url, "query": "vector(time() % 7)"}}
    metric = {"name": "load", "interval": "1s", "successCondition": "result[0] < 8"}
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "AnalysisTemplate",
        "metadata": {"name": "load"},
        "spec": {"metrics": [metric | {"provider": provider}]},
    }


def app(version):
    analysis = {"templates": [{"templateName": "load"}]}
    strategy = apps.canary(weight(20), PAUSE, weight(50), PAUSE, analysis=analysis)
    return apps.rollout(version, strategy, env={"PASSWORD": PASSWORD})


def test_a_release_is_followed_anywhere_and_steered_only_as_rbac_allows(team, prometheus, tmp_path):
    team.deploy(app("v1"), [*apps.network(team.namespace), template(prometheus)])
    read_only, standby = team.daemon, team.start(dashboard={"actions": True})
    commit = team.repository.commit({"rollout.yaml": [app("v2")]}, MARKUP)
    team.sync()
    team.push({"notes.txt": "A later commit, which leaves the Rollout alone"})
    viewer, _ = token_of(team, "viewer", "get")
    releaser, audit = token_of(team, "releaser", "get", "patch")
    path = f"/api/rollouts/{team.namespace}/app"

    with Browser(tmp_path) as browser:
        browser.open(url_of(read_only))
        browser.wait_for("td .badge", "Paused")
        browser.wait_for("td .badge", "Synced")
        browser.type("#filter", "degraded")
        browser.wait_for("main", "No Rollout matches")
        browser.type("#filter", "APP paused")
        browser.click("td a")
        browser.wait_for("#commit", f"{commit[:8]} {MARKUP} by Weighbridge sandbox")
        assert browser.texts("main img, main b, main button") == []
        assert browser.texts(".steps .done, .steps .current") == ["setWeight 20", "pause"]
        assert browser.texts(".key") == ["20% wanted", "20% confirmed"]
        assert browser.texts("td .badge") == ["new", "stable"]
        assert len(browser.texts(".pod.good")) == 5
        eventually(lambda: len(browser.texts("figure circle.good")) >= 2)
        assert browser.run("return document.querySelector('path.confirmed').getBBox().height") > 0

        browser.open(url_of(standby))
        browser.click("td a")
        browser.click("[data-action=Promote]")
        for token, refusal in (("made-up", "whose token"), (viewer, "cannot patch")):
            browser.type("#token", token)
            browser.click("#proceed")
            browser.wait_for("#refusal", refusal)

        # Someone else promotes while the question is open, so the answer is for a step that ended.
        team.give("promote")
        browser.wait_for(".key", "50% confirmed")
        team.wait(phase="Paused", currentStepIndex=3)
        browser.type("#token", releaser)
        browser.click("#proceed")
        browser.wait_for("#refusal", "the step that it was meant for has ended")
        browser.click("#cancel")

        browser.click("[data-action=Abort]")
        browser.click("#proceed")
        browser.wait_for("h1", "Degraded")
        eventually(lambda: browser.texts("main button") == ["Retry", "Restart"])
        browser.wait_for(".journal", f"abort by system:serviceaccount:{team.namespace}:releaser")
        eventually(lambda: any(each.resource == "rolloutstates" for each in audit.writes()))

        standby.stop()
        browser.wait_for("#trouble", "out of date")

    for page in ("/api/overview", path):
        assert PASSWORD.encode() not in ask(read_only, "GET", page).data
    assert ask(read_only, "GET", "/api/rollouts/kube-system/app").status == 404
    assert ask(read_only, "GET", "/static/../dashboard.py").status == 404
    command = {"verb": "retry", "revision": team.status()["currentRevision"], "stage": 0}
    assert ask(read_only, "POST", f"{path}/commands", releaser, json=command).status == 403
    assert releaser not in standby.log.read_text()
