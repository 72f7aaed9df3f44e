"""The daemon's probes, metrics and sync requests."""

import hmac
import json
import re
from pathlib import Path

from daemon.sandbox.daemon import Daemon
from tests.support import apps
from tests.support.apps import PAUSE, weight
from tests.support.waiting import eventually
from tests.support.web import ask, metric, url_of

ROOT = Path(__file__).parents[2]
ENV = {"SYNC_TOKEN": "sync-secret", "HOOK": "hook-secret"}
TOKEN = ENV["SYNC_TOKEN"]
OPTIONS = {
    "source": {"webhook": {"secret": {"env": "HOOK"}}},
    "syncToken": {"env": "SYNC_TOKEN"},
    "env": ENV,
    "arguments": ["--log-format=json", "--verbose"],
}


def app(version):
    return apps.rollout(version, apps.canary(weight(20), PAUSE, routing=apps.NGINX))


def metrics_in(path):
    return set(re.findall(r"weighbridge_\w+", (ROOT / path).read_text()))


def push_event(daemon, secret, source="apps"):
    body = b'{"ref": "refs/heads/main"}'
    signature = hmac.digest(secret.encode(), body, "sha256").hex()
    headers = {"X-GitHub-Event": "push", "X-Hub-Signature-256": f"sha256={signature}"}
    return ask(daemon, "POST", f"/hooks/{source}", headers=headers, body=body).status


def test_any_replica_is_ready_and_starts_a_sync_and_the_holder_reports(team):
    team.deploy(app("v1"), apps.network(team.namespace), **OPTIONS)
    holder, standby = team.daemon, team.start(**OPTIONS)
    for daemon in (holder, standby):
        eventually(lambda: ask(daemon, "GET", "/readyz").status == 200)  # noqa: B023
        assert ask(daemon, "GET", "/healthz").status == 200
        assert ask(daemon, "POST", "/sync").status == 401
        assert ask(daemon, "POST", "/sync/apps", TOKEN + "é").status == 401
        assert ask(daemon, "POST", "/sync/other", TOKEN).status == 404
        assert ask(daemon, "GET", "/sync", TOKEN).status == 405
        assert push_event(daemon, "wrong") == 401
        assert push_event(daemon, "hook-secret", "other") == 404

    requests = [
        lambda: ask(holder, "POST", "/sync", TOKEN).status,
        lambda: ask(standby, "POST", "/sync/apps", TOKEN).status,
        lambda: push_event(standby, "hook-secret"),
    ]
    for number, request in enumerate(requests, 2):
        commit = team.repository.commit({"rollout.yaml": [app(f"v{number}")]})
        assert request() == 202
        team.wait(commit=commit)
    team.wait(phase="Paused", confirmedWeight=20)

    who = {"source": "apps", "rollout_namespace": team.namespace, "rollout": "app"}
    eventually(lambda: metric(holder, "weighbridge_rollout_phase", phase="Paused", **who) == 1)
    assert metric(holder, "weighbridge_rollout_phase", **who) == 1
    assert metric(holder, "weighbridge_rollout_confirmed_weight", **who) == 20
    assert metric(holder, "weighbridge_rollout_unconfirmed_seconds", **who) == 0
    assert metric(holder, "weighbridge_confirm_seconds_count", proof="programmed") >= 2
    assert metric(holder, "weighbridge_reconciles_total", kind="RolloutState", outcome="done")
    assert metric(holder, "weighbridge_source_files_parsed_total") == 5
    assert metric(holder, "weighbridge_source_sync_age_seconds", source="apps") > 0
    assert metric(holder, "process_resident_memory_bytes") > 0
    assert metric(standby, "weighbridge_source_serving") == 0
    assert metric(standby, "weighbridge_rollout_phase") is None
    exposed = set(
        re.findall(r"# TYPE (weighbridge_\w+)", ask(holder, "GET", "/metrics").data.decode())
    )
    assert metrics_in("config/alerts.yaml") <= exposed == metrics_in("docs/operations.md")

    for daemon in (standby, holder):
        assert daemon.stop() == 0
        log = daemon.log.read_text()
        assert [json.loads(line)["event"] for line in log.splitlines()][-1] == "stopped"
        assert not any(secret in log for secret in ENV.values())


def test_sync_needs_a_token_in_the_settings_and_a_taken_port_is_an_error(team):
    team.repository.commit({"objects.yaml": apps.network(team.namespace)})
    first = team.start()
    refusal = ask(first, "POST", "/sync", "anything")
    assert (refusal.status, refusal.data) == (403, b"set syncToken to allow this\n")

    taken = url_of(first).removeprefix("http://")
    folder = team.sandbox.new_folder("daemon")
    with Daemon(folder, team.user.kubeconfig, team.settings(listen=taken)) as second:
        assert second.process.child.wait(60) == 1
    assert f"cannot listen on {taken}: Address already in use" in second.log.read_text()
