"""A Flagger team's files, on Traefik and judged on real Prometheus."""

import json

import pytest
import urllib3
import yaml

from daemon.sandbox.node.proxy import VERSION_HEADER
from daemon.sandbox.traffic.load import Load
from plans.objects import DEPLOYMENT, POD, SECRET, SERVICE
from tests.support import flagger
from tests.support.canned_server import canned_server
from tests.support.command_line import CommandLine
from tests.support.waiting import consistently, eventually

pytestmark = pytest.mark.slow
STEPS = {"stepWeight": 30, "maxWeight": 50, "metrics": flagger.BUILT_IN}
GATED = {"stepWeights": [50], "interval": "1h"}


def deploy(team, objects, **settings):
    commit = team.repository.commit(
        {"canary.yaml": objects, "app.yaml": [flagger.deployment("v1")]}
    )
    team.start(**settings)
    return team.wait(phase="Healthy", commit=commit)


def release(team, version, **env):
    return team.push({"app.yaml": [flagger.deployment(version, **env)]})


def wait_until_served(team):
    eventually(lambda: not team.load().sample(1).failed)


def pods_ever(team):
    """By the Events of their ReplicaSets."""
    events = team.client.request("GET", f"/api/v1/namespaces/{team.namespace}/events")["items"]
    return sum(each["reason"] == "SuccessfulCreate" for each in events)


@pytest.mark.parametrize("provider", flagger.ON_TRAEFIK)
def test_a_good_version_is_promoted_and_a_bad_one_stays_at_its_first_weight(
    team, prometheus, provider
):
    if provider == "traefik" and not team.sandbox.network.pods_take_connections:
        pytest.skip("Flagger's TraefikService dials pods, which have addresses in test-network")
    objects = flagger.on_traefik(provider, team.namespace, STEPS)
    deploy(team, objects, flagger={"metricsServer": prometheus.url})
    wait_until_served(team)

    with team.load() as load:
        start = flagger.last_entry(team)
        status = team.wait(phase="Healthy", commit=release(team, "v2"), timeout=90)
        assert load.sample(20).share("v2") == 100
        assert load.total.failed == 0, load.total
        assert flagger.weights_since(team, start)[:4] == [0, 30, 50, 100]
        assert flagger.selected(team) == [status["stableRevision"]] * 3
        assert pods_ever(team) == 4

        start = flagger.last_entry(team)
        release(team, "v3", SANDBOX_ERROR_RATE=0.5)
        team.wait(says="2 of its checks failed", confirmedWeight=0, timeout=90)
        assert flagger.weights_since(team, start) == [0, 30, 0]
        assert load.sample(20).share("v2") == 100
    assert team.get(DEPLOYMENT, "app")["spec"]["replicas"] == 0


def test_what_convert_prints_takes_the_canarys_place_and_restarts_no_pod(team, tmp_path):
    canary, ingress = flagger.on_traefik("nginx", team.namespace, GATED)
    deploy(team, [canary, ingress])
    before = team.client.list(POD, team.namespace)
    path = tmp_path / "all.yaml"
    path.write_text(yaml.safe_dump_all([canary, ingress, flagger.deployment("v1")]))
    printed = CommandLine(team.sandbox.kubeconfig).ok("convert", str(path))
    team.push({"canary.yaml": printed, "ingress.yaml": [ingress]})
    assert not team.source().get("errors")
    assert team.client.list(POD, team.namespace) == before
    team.wait(confirmedWeight=50, commit=release(team, "v2"))


def test_a_canary_without_a_provider_holds_until_the_settings_give_one(team):
    canary, ingress = flagger.on_traefik("nginx", team.namespace, GATED)
    del canary["spec"]["provider"]
    team.repository.commit({"all.yaml": [canary, ingress, flagger.deployment("v1")]})
    daemon = team.start()
    assert "all.yaml" in (error := team.source()["errors"][0]) and "flagger.provider" in error
    assert (team.get(DEPLOYMENT, "app"), team.get(SERVICE, "app")) == (None, None)

    daemon.settings_file.write_text(yaml.safe_dump(team.settings(flagger={"provider": "nginx"})))
    team.wait(phase="Healthy")


def test_a_source_of_format_1_takes_over_only_once_the_settings_say_so(team):
    team.repository.commit({"app.yaml": [flagger.deployment("v1")]})
    daemon = team.start()
    daemon.stop()
    team.client.patch(team.source_key, {"status": {"format": 1}}, subresource="status")
    daemon.start()
    team.push({"canary.yaml": flagger.on_traefik("nginx", team.namespace, GATED)})
    assert "add `flagger: {}`" in team.source()["skipped"][0]
    assert not team.status()
    assert team.get(DEPLOYMENT, "app")["spec"]["replicas"] == 2

    daemon.settings_file.write_text(yaml.safe_dump(team.settings(flagger={})))
    team.wait(phase="Healthy")
    eventually(lambda: team.get(DEPLOYMENT, "app")["spec"]["replicas"] == 0)


def test_without_its_canary_the_deployment_gets_its_pods_back(team):
    apex = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "app"}}
    apex["spec"] = {"selector": {"app": "app"}, "ports": [{"name": "http", "port": 8080}]}
    canary, ingress = flagger.on_traefik("nginx", team.namespace, GATED)
    deploy(team, [canary, ingress, apex], source={"prune": True})
    wait_until_served(team)
    with team.load() as load:
        commit = team.push({"canary.yaml": [ingress, apex]})
        team.sync(pruneApproved=commit)
        eventually(lambda: not team.status() and not team.get(SERVICE, "app-canary"), 90)
        assert team.get(DEPLOYMENT, "app")["status"]["availableReplicas"] == 2
    assert load.total.failed == 0, load.total


def test_without_prune_a_removed_canary_is_said_to_keep_its_deployment_from_running(team):
    canary, ingress = flagger.on_traefik("nginx", team.namespace, GATED)
    deploy(team, [canary, ingress])
    team.push({"canary.yaml": [ingress]})
    commit = release(team, "v2")
    assert "Rollout app has left Git" in eventually(lambda: team.source().get("errors"))[0]
    watch = "status", "--watch", "--commit", commit, "--timeout", "3s", "-n", team.namespace
    assert CommandLine(team.sandbox.kubeconfig).run(*watch).exit_code != 0
    team.wait(confirmedWeight=50, commit=team.push({"canary.yaml": [canary, ingress]}))


def test_a_suspended_canary_takes_over_nothing(team):
    team.repository.commit({"app.yaml": [flagger.deployment("v1")]})
    team.start()
    eventually(lambda: len(team.client.list(POD, team.namespace)) == 2)
    suspended = flagger.on_traefik("nginx", team.namespace, GATED, suspend=True)
    team.push({"canary.yaml": suspended, "app.yaml": [flagger.deployment("v2")]})
    team.wait(says="it is suspended")
    consistently(lambda: len(team.client.list(POD, team.namespace)) == 2)
    team.push({"canary.yaml": flagger.on_traefik("nginx", team.namespace, GATED)})
    team.wait(phase="Healthy")


def test_renamed_services_outlast_their_route(team):
    [canary] = flagger.on_traefik("gatewayapi", team.namespace, GATED)
    deploy(team, [canary], source={"prune": True})
    wait_until_served(team)
    canary["spec"]["service"]["name"] = "web"
    team.traefik.relay.delay = 2
    team.cleanup.callback(setattr, team.traefik.relay, "delay", 0)
    with team.load() as load:
        team.sync(pruneApproved=team.push({"canary.yaml": [canary]}))
        eventually(lambda: not team.get(SERVICE, "app-primary"), 60)
        assert load.sample(20).share("v1") == 100
    assert load.total.failed == 0, load.total


def test_a_client_that_met_the_canary_stays_with_it_until_an_abort(team):
    analysis = GATED | {"sessionAffinity": {"cookieName": "seen", "maxAge": 60}}
    deploy(team, flagger.on_traefik("gatewayapi", team.namespace, analysis))
    team.wait(confirmedWeight=50, commit=release(team, "v2"))
    host = {"Host": team.namespace}
    replies = (urllib3.request("GET", team.traefik.url, headers=host) for _ in range(10))
    cookies = {each.headers[VERSION_HEADER]: each.headers.get("Set-Cookie") for each in replies}
    assert cookies["v1"] is None and cookies["v2"].endswith("; Max-Age=60")

    cookie = {"Cookie": f"theme=dark; {cookies['v2'].partition(';')[0]}"}
    returning = Load(team.traefik.url, team.namespace, headers=cookie)
    assert returning.sample(20).share("v2") == 100
    team.give("abort")
    team.wait(phase="Degraded", confirmedWeight=0)
    eventually(lambda: returning.sample(20).share("v1") == 100)


def test_on_nginx_a_header_or_a_cookie_leads_to_the_canary(team):
    match = [{"headers": {"x-user": {"exact": "qa"}}}, {"headers": {"cookie": {"exact": "beta"}}}]
    analysis = {"iterations": 1, "interval": "1h", "match": match}
    deploy(team, flagger.on_traefik("nginx", team.namespace, analysis))
    team.wait(phase="Paused", commit=release(team, "v2"))
    shares = [
        Load(team.traefik.url, team.namespace, headers=each).sample(10).share("v2")
        for each in ({"x-user": "qa"}, {"Cookie": "a=b; beta=always"}, {"Cookie": "beta"}, {})
    ]
    assert shares == [100, 100, 0, 0]


def test_alerts_go_to_the_address_in_the_secret_by_their_severity(team):
    with canned_server({"/all": "ok", "/errors/slack": (204, "", {})}) as chat:
        secret = {"apiVersion": "v1", "kind": SECRET.name, "metadata": {"name": "hook"}}
        objects = [
            secret | {"stringData": {"address": f"{chat.url}/errors\n"}},
            flagger.resource(
                "AlertProvider", "all", type="slack", channel="ops", address=f"{chat.url}/all"
            ),
            flagger.resource("AlertProvider", "errors", type="discord", secretRef={"name": "hook"}),
        ]
        alerts = [
            {"name": "all", "providerRef": {"name": "all"}},
            {"name": "on-call", "severity": "error", "providerRef": {"name": "errors"}},
        ]
        deploy(
            team, objects + flagger.on_traefik("nginx", team.namespace, GATED | {"alerts": alerts})
        )
        eventually(lambda: team.status()["announced"] == flagger.last_entry(team))
        chat.seen.clear()
        team.wait(confirmedWeight=50, commit=release(team, "v2"))
        team.give("abort", reason="ask <!channel>")
        expected = ["/all", "/all", "/errors/slack"]
        eventually(lambda: [each.target for each in chat.seen] == expected)
        consistently(lambda: len(chat.seen) == len(expected))
    aborted = json.loads(chat.seen[1].body)
    assert aborted["channel"] == "ops" and "ask &lt;!channel&gt;" in aborted["text"]
