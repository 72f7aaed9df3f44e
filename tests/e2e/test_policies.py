"""Release policies, freezes and guarded commands, on the real API server and under load."""

import json
import secrets
import threading
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from daemon.commands import rollouts, sources
from daemon.install.rbac import user_roles
from daemon.sandbox.sandbox import Sandbox
from daemon.sandbox.traffic.load import Load
from daemon.sandbox.traffic.traefik import Traefik
from plans.errors import ApiError
from plans.objects import REPLICA_SET, Kind
from tests.e2e.test_crashes import PATIENCE, start
from tests.support import apps, routes, workloads
from tests.support.admission import verifying_names
from tests.support.apps import PAUSE, weight
from tests.support.command_line import CommandLine, words
from tests.support.faulty_api import faulty_api
from tests.support.team import Team
from tests.support.waiting import consistently, eventually
from tests.support.web import metric

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture
def cli(team):
    return CommandLine(team.sandbox.kubeconfig, "-n", team.namespace)


def app(version, *steps):
    return apps.rollout(version, apps.canary(*steps or (weight(20), PAUSE)), replicas=2)


def person(team, name, role="operator", home=None):
    """A user with one of the roles that `install` prints, in the team's namespace."""
    (given,) = (each for each in user_roles(None) if each["metadata"]["name"].endswith(role))
    team.sandbox.apply(given)
    home = home or team.namespace
    binding = {
        "apiVersion": f"{RBAC}/v1",
        "kind": "RoleBinding",
        "metadata": {"name": name, "namespace": team.namespace},
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": given["metadata"]["name"]},
        "subjects": [{"kind": "ServiceAccount", "namespace": home, "name": name}],
    }
    user = team.sandbox.user(name, namespace=home, rbac=[binding])
    cli = CommandLine(user.kubeconfig, "-n", team.namespace)
    eventually(lambda: cli.run("history", "app").exit_code == 0)
    return user, cli


def events(team):
    return [each["message"] for each in team.client.list(Kind("", "Event"), team.namespace)]


def test_nobody_approves_twice_or_in_anothers_name(team, cli):
    sre, account = (
        f"system:serviceaccounts:{team.namespace}",
        f"system:serviceaccount:{team.namespace}",
    )
    team.deploy(app("v1"), apps.network(team.namespace))
    (ada, as_ada), (_, as_bo) = person(team, "ada"), person(team, "bo")
    outsider, as_outsider = person(team, f"{team.namespace}-dev", home="default")
    policy = apps.policy(approvals={"count": 2, "groups": [sre]})
    team.push({"rollout.yaml": [app("v2")], "policy.yaml": [policy]})
    team.wait(phase="Paused", says="has 0 of 2 approvals")
    assert "names on commands are not verified" in as_ada.fails("approve", "app")
    assert (
        f"approve by {account}:ada (unverified) was ignored"
        in team.status()["journal"][-1]["message"]
    )

    with verifying_names(team):
        assert "New: app:v2" in as_ada.ok("approve", "app", "--reason", "CHG-7")
        assert "has approved it already" in as_ada.fails("approve", "app")
        assert f"is not in {sre}" in as_outsider.fails("approve", "app")
        with pytest.raises(ApiError, match="the name of whoever gives it"):
            rollouts.give(ada.connect(), team.key(), "approve", by=f"{account}:bo")
        forged = {"id": 99, "verb": "approve", "revision": team.status()["currentRevision"]}
        with pytest.raises(ApiError, match="only groups that its user is in"):
            outsider.connect().patch(
                team.key(), {"spec": {"commands": [forged | {"groups": [sre]}]}}
            )
        as_ada.ok("promote", "app", "--full")
        assert team.sizes() == {"v1": 2}
        as_bo.ok("approve", "app")
    team.wait(phase="Healthy")
    history = words(cli.ok("history", "app"))
    assert f"Approved by {account}:ada, {account}:bo" in history
    assert f'Command approve by {account}:ada, saying "CHG-7"' in history


@pytest.mark.slow
def test_a_freeze_holds_until_it_is_overridden_with_the_right_to(team, cli):
    team.deploy(app("v1"), apps.network(team.namespace))
    (_, as_ada), (_, as_bo) = person(team, "ada"), person(team, "bo", "overrider")
    with verifying_names(team):
        as_bo.ok("freeze", "apps", "-l", "tier=db", "--reason", "a migration")
        frozen = as_ada.ok(
            "freeze", "apps", "--until", "2099-01-01T01:00+01:00", "--reason", "sale"
        )
        assert "ada until 2099-01-01T00:00:00Z: sale" in frozen and "tier=db" in frozen
        commit = team.push(app("v2"))
        team.wait(phase="Paused", says="until 2099-01-01T00:00:00Z: sale")
        assert "timed out" in cli.fails("status", "-w", "--commit", commit, "--timeout", "1ms")
        planning = "plan", str(team.repository.path), f"--config={team.daemon.settings_file}"
        assert "Held now: Frozen by" in CommandLine(team.sandbox.kubeconfig).ok(*planning)
        assert metric(team.daemon, "weighbridge_rollout_held", type="freeze") == 1
        assert "needs the verb `override`" in as_ada.fails("override", "app", "--reason", "why")
        assert "needs a reason" in as_bo.fails("override", "app")
        assert team.sizes() == {"v1": 2}
        as_bo.ok("override", "app", "--reason", "a hotfix")
        team.wait(confirmedWeight=20)

        team.push(app("v3"))
        team.wait(says="Frozen")
        assert "sale" in as_ada.ok("unfreeze", "apps", "-l", "tier=db")
        assert as_ada.ok("unfreeze", "apps") == "source apps is not frozen\n"
        team.wait_for_sizes(v1=2, v3=1)
        as_ada.ok("suspend", "apps", "--reason", "an incident")
    said = f'suspend by system:serviceaccount:{team.namespace}:ada, saying "an incident"'
    eventually(lambda: said in events(team))
    assert "ada, saying" in team.daemon.log.read_text()


def test_of_the_changes_to_a_source_only_a_freeze_wakes_a_waiting_release(team, cli):
    def passes():
        return metric(team.daemon, "weighbridge_reconciles_total", kind="RolloutState")

    team.deploy(app("v1"), apps.network(team.namespace))
    team.push({"rollout.yaml": [app("v2")], "policy.yaml": [apps.policy(approvals={"count": 1})]})
    team.wait(phase="Paused", says="has 0 of 1 approval")
    before = passes()
    for change in range(40):
        team.client.patch(team.source_key, {"metadata": {"annotations": {"change": str(change)}}})
        consistently(lambda: passes() - before < 10, seconds=0.02)

    cli.ok("freeze", "apps", "--reason", "sale")
    eventually(lambda: metric(team.daemon, "weighbridge_rollout_held", type="freeze"))


def test_commands_do_not_hit_a_release_that_git_has_replaced(team, cli):
    team.deploy(app("v1"), apps.network(team.namespace))
    second = team.push(app("v2"))
    v2 = team.wait(phase="Paused")["currentRevision"]
    hotfix = team.repository.commit({"rollout.yaml": [app("v3")]})
    assert "(app:v3) of commit" in cli.fails("promote", "app", "--full")
    assert f"not at commit {second[:12]}" in cli.fails("abort", "app", "--commit", second)
    assert "is not the current one" in cli.fails("abort", "app", "--revision", v2)

    later = team.repository.commit({"README.md": "words"})
    # Otherwise v3 may be stable already when the reply is printed.
    with team.traefik.cut_off():
        assert "New: app:v3" in cli.ok("promote", "app", "--full", "--commit", later[:8])
    for commit in (second, hotfix, later):
        cli.ok("status", "app", "--watch", "--commit", commit, "--timeout", "30s")
    assert "history lacks" in cli.fails("sync", "--wait", "--commit", "0" * 40)
    assert "has not applied" in cli.fails("status", "-w", "--commit", "0" * 40, "--timeout", "1ms")

    cli.ok("suspend", "apps")
    unfollowed = team.repository.commit({"rollout.yaml": [app("v4")]})
    assert "is suspended" in cli.fails("status", "--watch", "--commit", unfollowed)
    assert "is suspended" in cli.fails("status", "app", "--watch")
    cli.ok("status", "--watch", "--commit", later)
    cli.ok("unsuspend", "apps")
    team.wait(phase="Paused")
    team.repository.path.rename(team.repository.path.with_suffix(".away"))
    assert "Git may have a newer revision" in cli.run("promote", "app").stderr
    team.wait(phase="Healthy")


@pytest.mark.slow
def test_a_commit_is_not_green_while_one_of_its_sources_is_suspended(team, cli):
    other = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "other"}}
    team.repository.commit({"a/all.yaml": [app("v1"), *apps.network("h")], "b/all.yaml": [other]})
    (source,) = team.settings()["sources"]
    team.start(sources=[source | {"path": "a"}, source | {"name": "more", "path": "b"}])
    team.wait(phase="Healthy")
    cli.ok("suspend", "apps")
    commit = team.repository.commit({"a/all.yaml": [app("v2"), *apps.network("h")]})
    for options in ([], ["--commit", commit]):
        assert "source apps is suspended, so" in cli.fails("sync", "--wait", *options)
        assert "source apps is suspended" in cli.fails("status", "--watch", *options)


@pytest.fixture
def gates():
    """Each path answers with the next of its statuses, and then keeps to the last."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            payload = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.calls.append((self.path, payload))
            statuses = server.statuses.get(self.path, [200])
            self.send_response(statuses.pop(0) if statuses[1:] else statuses[0])
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.statuses, server.host = [], {}, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.slow
def test_webhooks_are_retried_as_flagger_does_and_keep_to_allowed_hosts(team, gates):
    def policy(gate):
        hooks = {"confirm-rollout": gate, "pre-rollout": gates.host, "post-rollout": gates.host}
        fields = {"interval": "1s", "retries": 1}
        listed = [{"type": t, "url": f"http://{host}/{t}", **fields} for t, host in hooks.items()]
        return {"policy.yaml": [apps.policy(webhooks=listed)]}

    team.deploy(app("v1"), apps.network(team.namespace), providers={"allowedHosts": [gates.host]})
    gates.statuses = {"/confirm-rollout": [204], "/pre-rollout": [503, 200]}
    elsewhere = f"localhost:{gates.server_port}"
    team.push(policy(elsewhere) | {"rollout.yaml": [app("v2", weight(50))]})
    team.wait(phase="Paused", says="the host is not in allowedHosts")
    assert gates.calls == []
    team.push(policy(gates.host))
    team.wait(phase="Paused", says="confirm-rollout webhook, which last gave HTTP 204")
    gates.statuses["/confirm-rollout"] = [200]
    revision = team.wait(phase="Healthy")["currentRevision"]
    ended = {"name": "app", "namespace": team.namespace, "phase": "Succeeded", "checksum": revision}
    eventually(lambda: gates.calls[-1] == ("/post-rollout", ended))
    assert [path for path, _ in gates.calls[-3:-1]] == ["/pre-rollout"] * 2


def error_check(prometheus, namespace):
    """It fails for a revision whose pods answer with errors."""
    pods = f'namespace="{namespace}",rollouts_pod_template_hash="{{{{args.hash}}}}"'
    query = f'sum(http_requests_total{{{pods},code="500"}}) or vector(0)'
    errors = {
        "name": "errors",
        "initialDelay": "5s",
        "successCondition": "result[0] == 0",
        "provider": {"prometheus": {"address": prometheus.url, "query": query}},
    }
    header = {"apiVersion": "argoproj.io/v1alpha1", "kind": "AnalysisTemplate"}
    spec = {"args": [{"name": "hash"}], "metrics": [errors]}
    argument = {"name": "hash", "valueFrom": {"podTemplateHashValue": "Latest"}}
    step = {"analysis": {"templates": [{"templateName": "errors"}], "args": [argument]}}
    return header | {"metadata": {"name": "errors"}, "spec": spec}, step


@pytest.mark.slow
@pytest.mark.timeout(2 * PATIENCE)
def test_production_in_another_cluster_gets_only_what_staging_has_proved(
    team, prometheus, tmp_path
):
    staging, name = team, team.namespace
    template, analysis = error_check(prometheus, name)
    policy = apps.policy(after={"cluster": "staging", "soak": "3s"})

    def files(version, **env):
        tested = apps.rollout(version, apps.canary(weight(50), analysis), replicas=2, env=env)
        live = apps.rollout(version, apps.canary(weight(50)), replicas=2, env=env)
        return {
            "staging/all.yaml": [tested, template, *apps.network(name)],
            "production/all.yaml": [live, policy, *apps.network(name)],
        }

    with Sandbox(tmp_path / "second") as second, Traefik(second) as traefik:
        second.create_namespace(name)
        production = Team(second, name, traefik)
        production.repository = staging.repository
        staging.repository.commit(files("v1"))
        staging.start({"path": "staging"})
        staging.wait(phase="Healthy")
        reader, _ = person(staging, "production", "viewer")
        clusters = [{"name": "staging", "kubeconfig": {"file": str(reader.kubeconfig)}}]
        with production.cleanup:
            production.start({"path": "production"}, clusters=clusters)
            production.wait(phase="Healthy")
            with staging.load(), production.load() as load:
                commit = staging.push(files("v2"))
                production.sync()
                live = production.wait(phase="Healthy", commit=commit, timeout=120)
                replica_set = production.get(REPLICA_SET, f"app-{live['currentRevision']}")
                began = datetime.fromisoformat(replica_set["metadata"]["creationTimestamp"])
                proved = datetime.fromisoformat(staging.status()["history"][-1]["healthySince"])
                assert began >= proved.replace(microsecond=0) + timedelta(seconds=3)

                staging.push(files("v3", SANDBOX_ERROR_RATE=1))
                production.sync()
                production.wait(says="has aborted app:v3: the analysis failed", timeout=120)
                consistently(lambda: len(production.replica_sets()) == 2, 4)
            assert load.total.failed == 0, load.total
            assert not reader.audit.writes()
    print(f"production: {load.total.sent} requests, none failed")


@pytest.mark.slow
@pytest.mark.timeout(6 * PATIENCE)
def test_two_services_return_together_with_a_kill_after_every_write(team, prometheus, capsys):
    hosts = {name: f"{name}.{secrets.token_hex(4)}" for name in ("web", "api")}
    template, analysis = error_check(prometheus, team.namespace)
    template["spec"]["metrics"][0]["successCondition"] = "result[0] < 0"

    def service(name, version, *steps):
        services = {f"{role}Service": f"{name}-{role}" for role in ("stable", "canary")}
        strategy = apps.canary(*steps, routing={"nginx": {"stableIngress": name}}, **services)
        yield apps.rollout(version, strategy, name=name, replicas=2)
        for each in map(workloads.service, services.values()):
            yield each | {"spec": each["spec"] | {"selector": {"app": name}}}
        yield routes.ingress(name, hosts[name], f"{name}-stable", service_upstream="true")

    def files(version):
        front = service("web", version, weight(20), weight(50), weight(80))
        return {"all.yaml": [*front, *service("api", version, weight(20), analysis, weight(80))]}

    together = [apps.policy(together=True), template]
    team.repository.commit(files("v1") | {"policy.yaml": together})
    api = faulty_api(team, admin=True)
    start(team, api, "kill")
    kill, api.spoil = api.spoil, None
    for name in hosts:
        team.wait(name, phase="Healthy", timeout=PATIENCE)
    api.spoil, earlier = kill, len(api.writes)
    with Load(team.traefik.url, hosts["web"]) as one, Load(team.traefik.url, hosts["api"]) as other:
        team.repository.commit(files("v2"))
        sources.ask(team.client, team.source_key)
        team.wait("api", says="the analysis failed", timeout=3 * PATIENCE)
        team.wait("web", says="it goes together with api", timeout=PATIENCE)
        eventually(lambda: team.sizes() == {"v1": 4}, PATIENCE)
    assert 80 not in [each["wantedWeight"] for each in team.status("web")["journal"]]
    assert one.total.versions["v2"] and other.total.versions["v2"]
    assert (one.total.failed, other.total.failed) == (0, 0)
    assert api.spoiled >= len(api.writes) - earlier - 1 > 20
    with capsys.disabled():
        print(f"{api.spoiled} kills, {one.total.sent + other.total.sent} requests, none failed")
