"""Readings shared between threads, taken in turn within a budget of calls."""

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from routers.witnesses.aws import Throttled
from routers.witnesses.base import NotConfirmed

T = TypeVar("T")

_OLDEST_SECONDS = 120.0
_BACK_OFF_SECONDS = 1.0
# Readings that every Rollout needs may pass the queue on one turn out of this many.
_COMMON_TURN = 15


class Budget:
    """At most so many calls in any one second. For one thread at a time."""

    def __init__(self, per_second: int) -> None:
        self._ends = deque([0.0] * per_second, maxlen=per_second)

    @property
    def wait(self) -> float:
        return max(0.0, self._ends[0] + 1 - time.monotonic())

    def spend(self, call: Callable[[], T]) -> T:
        time.sleep(self.wait)
        try:
            return call()
        finally:
            self._ends.append(time.monotonic())

    def exhaust(self) -> None:
        self._ends.extend([time.monotonic()] * len(self._ends))


@dataclass(frozen=True)
class _Reading:
    # When the call began, by the clock that writes are timed with.
    began: float
    value: Any = None
    fault: str | None = None


class Reader:
    """Has no thread: one caller at a time takes the readings that are due, for everyone.

    The others never wait. They get the latest reading, or NotConfirmed if it is too old.
    """

    def __init__(self, name: str, budget: Budget) -> None:
        self._budget = budget
        self._waiting = f"waiting for the next reading of {name}"
        self._throttled: str | None = None
        self._readings: dict[Hashable, _Reading] = {}
        self._queue: dict[Hashable, tuple[Callable[[], Any], bool]] = {}
        self._turn = 0
        self._queueing = threading.Lock()
        self._calling = threading.Lock()

    def read(
        self, key: Hashable, fetch: Callable[[], T], *, since: float, every: float, common: bool
    ) -> T:
        """A reading begun after `since`. Asks for a new one if it is `every` seconds old."""
        with self._queueing:
            if self._due(self._readings.get(key), since, every):
                self._queue.setdefault(key, (fetch, common))
        while key in self._queue and self._take_one():
            pass
        reading = self._readings.get(key)
        if reading and reading.fault:
            raise NotConfirmed(reading.fault)
        if not reading or reading.began < max(since, time.time() - _OLDEST_SECONDS):
            raise NotConfirmed(self._throttled or self._waiting)
        return cast(T, reading.value)

    @staticmethod
    def _due(reading: _Reading | None, since: float, every: float) -> bool:
        if reading is None:
            return True
        age = time.time() - reading.began
        if reading.fault:
            return not 0 <= age < _BACK_OFF_SECONDS
        return reading.began < since or not 0 <= age < every

    def _take_one(self) -> bool:
        if not self._calling.acquire(blocking=False):
            return False
        try:
            if self._budget.wait or not self._queue:
                return False
            with self._queueing:
                self._turn += 1
                ahead = [key for key, (_, common) in self._queue.items() if common]
                key = next(iter(ahead if ahead and self._turn % _COMMON_TURN == 0 else self._queue))
            reading = None
            try:
                reading = self._fetch(self._queue[key][0])
            finally:
                self._finish(key, reading)
            return True
        finally:
            self._calling.release()

    def _fetch(self, fetch: Callable[[], Any]) -> _Reading:
        began = time.time()
        try:
            value = fetch()
        except Throttled as error:
            self._throttled = str(error)
            self._budget.exhaust()
            return _Reading(began, fault=str(error))
        except NotConfirmed as error:
            return _Reading(began, fault=str(error))
        self._throttled = None
        return _Reading(began, value)

    def _finish(self, key: Hashable, reading: _Reading | None) -> None:
        horizon = time.time() - _OLDEST_SECONDS
        with self._queueing:
            kept = {k: each for k, each in self._readings.items() if each.began > horizon}
            self._readings = kept | ({key: reading} if reading else {})
            del self._queue[key]
