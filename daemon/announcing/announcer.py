"""Wakes the couriers whenever the controller has looked at a Rollout or a source."""

import time
from contextlib import suppress

from prometheus_client import Counter

from daemon.announcing.commits import CommitStatuses
from daemon.announcing.courier import Courier, Undelivered
from daemon.announcing.desk import Desk
from daemon.announcing.notifications import Notifications, departed
from daemon.cluster.client import ApiError
from daemon.controller import Controller
from plans.objects import ROLLOUT_STATE, Key, Obj, key_of
from plans.state.rollout import Status

_STOP_SECONDS = 1.0


class Announcer:
    """A source that is gained has a pass over each Rollout, which finds what was left unsent."""

    def __init__(self, controller: Controller, attempts: Counter) -> None:
        self._controller = controller
        self._targets = controller.settings.notifications
        self._desk = desk = Desk(controller, attempts)
        self._statuses = {
            name: CommitStatuses(source, desk)
            for name, source in controller.sources.items()
            if source.settings.commit_status
        }
        self._couriers = [
            *(Courier(each.name, Notifications(each, desk).deliver) for each in self._targets),
            *(Courier(f"{name}'s host", each.deliver) for name, each in self._statuses.items()),
        ]
        controller.rollouts.listeners.append(self._recorded)
        controller.queue.listeners.append(self._passed)
        controller.syncs.listeners.append(self._synced)

    def stop(self) -> None:
        """Before the leases are given up, so that what is being sent can still be noted."""
        deadline = time.monotonic() + _STOP_SECONDS
        for courier in self._couriers:
            courier.stop()
        for courier in self._couriers:
            courier.join(deadline - time.monotonic())

    def _recorded(self, state: Obj, before: Status, after: Status) -> None:
        if (before.commit, before.phase) != (after.commit, after.phase):
            self._wake(key_of(state), news=True)

    def _passed(self, key: Key, outcome: str, seconds: float) -> None:
        if key.kind == ROLLOUT_STATE:
            self._wake(key)

    def _synced(self, key: Key, outcome: str, seconds: float) -> None:
        source = self._controller.sources[key.name]
        if outcome != "done" or not self._desk.serves(source):
            return
        with suppress(ApiError, Undelivered):  # the next sync tries again
            if statuses := self._statuses.get(key.name):
                statuses.synced()
            self._wake(key)
            state = self._desk.state(key)
            if state and (marks := departed(state, source, self._targets)):
                self._desk.note(state, dict.fromkeys(marks))

    def _wake(self, key: Key, *, news: bool = False) -> None:
        for courier in self._couriers:
            courier.wake(key, news=news)
