"""The example rules, on a real Prometheus that scrapes a real daemon."""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest
import urllib3

from daemon.sandbox.process import Process, answers, flags
from daemon.sandbox.programs import program
from tests.support import apps
from tests.support.apps import PAUSE, weight
from tests.support.waiting import eventually
from tests.support.web import url_of

RULES = Path(__file__).parents[2] / "config" / "alerts.yaml"


def app(version):
    return apps.rollout(version, apps.canary(weight(20), PAUSE))


@contextmanager
def watching(daemon, sandbox):
    """Gives a function that returns the summaries of the pending and firing alerts."""
    folder, address = sandbox.new_folder("prometheus"), f"127.0.0.1:{sandbox.network.free_port()}"
    targets = [{"targets": [url_of(daemon).removeprefix("http://")]}]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "250ms"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "weighbridge", "static_configs": targets}],
    }
    (folder / "config.json").write_text(json.dumps(config))
    settings = {
        "config.file": folder / "config.json",
        "storage.tsdb.path": folder / "data",
        "web.listen-address": address,
    }

    def alerts():
        reply = urllib3.request("GET", f"http://{address}/api/v1/rules", timeout=30).json()
        rules = reply["data"]["groups"][0]["rules"]
        assert all(rule["health"] == "ok" for rule in rules), rules
        return {r["name"]: each["annotations"]["summary"] for r in rules for each in r["alerts"]}

    process = Process([program("prometheus"), *flags(settings)], folder / "prometheus.log")
    try:
        process.wait_until(lambda: answers(f"http://{address}/-/ready"))
        yield alerts
    finally:
        process.stop()


@pytest.mark.slow
def test_the_rules_notice_an_abort_a_broken_file_and_a_stopped_daemon(team):
    team.deploy(app("v1"), apps.network(team.namespace))
    with watching(team.daemon, team.sandbox) as alerts:
        team.push(app("v2"))
        team.wait(phase="Paused")
        team.give("abort")
        team.push({"broken.yaml": "kind: ["})
        expected = {
            "WeighbridgeRolloutDegraded": f"{team.namespace}/app is aborted or makes no progress.",
            "WeighbridgeSourceErrors": "Source apps has errors. `weighbridge status` lists them.",
        }
        eventually(lambda: alerts() == expected, timeout=60)
        team.daemon.stop()
        eventually(lambda: list(alerts()) == ["WeighbridgeDown"])
