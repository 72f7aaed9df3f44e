"""Notifications and commit statuses, through restarts and outages of whoever takes them."""

import json
import signal

from tests.support import apps
from tests.support.apps import PAUSE, weight
from tests.support.recorder import Recorder
from tests.support.waiting import consistently, eventually
from tests.support.web import metric

SECRET = "not-for-logs"


class Destination(Recorder):
    """What it refuses during an outage is left out of `requests` afterwards."""

    def go_down(self):
        self.taken_before, self.requests, self.reply = self.requests, [], (503, b"")

    def come_back(self):
        """Only while nothing is sending."""
        self.requests, self.reply = self.taken_before, (200, b"{}")


def app(version):
    return apps.rollout(version, apps.canary(weight(20), PAUSE))


def titles(chat):
    return [json.loads(each.body)["title"].partition(" ")[2] for each in chat.requests]


def annotations(team, key):
    return team.client.get(key)["metadata"].get("annotations", {})


def is_noted(team, target, happening):
    entry = [each for each in team.status()["journal"] if each["type"] == happening][-1]
    cursor = annotations(team, team.key()).get(f"notified.weighbridge.dev/{target}")
    return cursor == str(entry["id"])


def test_notifications_skip_history_and_are_neither_repeated_nor_dropped(team):
    with Destination() as chat, Destination() as pager:
        env = {
            name: f"{each.url.replace('http', 'json')}/{SECRET}"
            for name, each in (("CHAT", chat), ("PAGER", pager))
        }
        targets = [
            {"name": "chat", "url": {"env": "CHAT"}},
            {"name": "pager", "url": {"env": "PAGER"}, "events": ["aborted"]},
        ]
        options = {"env": env, "notifications": targets, "leaseDuration": 4}
        team.deploy(app("v1"), apps.network(team.namespace))
        team.daemon.stop()
        first = team.start(**options, externalUrl="https://releases.example.com/")
        team.push(app("v2"))
        team.wait(phase="Paused")
        eventually(lambda: is_noted(team, "chat", "Paused"))
        assert titles(chat) == ["has started a release", "is paused"]
        link = f"https://releases.example.com/#/rollouts/{team.namespace}/app"
        assert json.loads(chat.requests[0].body)["message"].splitlines()[-1] == link

        chat.go_down()
        team.give("abort")
        eventually(lambda: is_noted(team, "pager", "Aborted"))
        failed = {"channel": "notification/chat", "outcome": "failed"}
        eventually(lambda: metric(first, "weighbridge_announcements_total", **failed))
        team.give("retry")
        team.wait(phase="Paused")
        first.stop(signal.SIGKILL)
        chat.come_back()

        team.start(**options)
        team.give("promote")
        team.wait(phase="Healthy")
        eventually(lambda: is_noted(team, "chat", "Promoted"))
        attempt = ["has started a release", "is paused"]
        assert titles(chat) == [*attempt, "is aborted", *attempt, "is promoted"]
        assert titles(pager) == ["is aborted"]
        assert SECRET not in first.log.read_text()

        team.daemon.stop()
        team.start(**options | {"notifications": targets[:1]})
        marks = {"listening.weighbridge.dev/chat"}
        eventually(lambda: annotations(team, team.source_key).keys() == marks)
        consistently(lambda: len(chat.requests) == 6, seconds=0.5)
