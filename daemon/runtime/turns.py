"""Work on the same things takes turns, in the order of its arrival."""

import threading
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile


class Turns:
    """Not a lock: work goes ahead after `longest_wait`, so that a hang stops nothing else."""

    def __init__(self, longest_wait: float) -> None:
        self._longest_wait = longest_wait
        self._departure = threading.Condition()
        self._arrivals: dict[object, set[Hashable]] = {}

    @contextmanager
    def take(self, things: Iterable[Hashable]) -> Iterator[None]:
        turn = object()
        with self._departure:
            self._arrivals[turn] = set(things)
            self._departure.wait_for(lambda: self._has_come(turn), self._longest_wait)
        try:
            yield
        finally:
            with self._departure:
                del self._arrivals[turn]
                self._departure.notify_all()

    def _has_come(self, turn: object) -> bool:
        earlier = takewhile(lambda each: each is not turn, self._arrivals)
        return all(self._arrivals[turn].isdisjoint(self._arrivals[each]) for each in earlier)
