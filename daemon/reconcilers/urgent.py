"""The Rollouts that go before all others, even before the cache has been filled."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress

from daemon.cluster.cache import Cache
from daemon.cluster.client import Client
from daemon.reconcilers.source import Source, SourceReconciler
from daemon.runtime.workqueue import Flow, Priority, WorkQueue
from plans.errors import ApiError
from plans.indexes import edited_by, source_of
from plans.objects import ROLLOUT_STATE, Key, Obj, dig
from plans.state.rollout import Phase
from plans.sync.ownership import Owner, installation_of

# Sources that start together share a table.
_SHARED_SECONDS = 1.0
# A pass that hangs keeps the rest of its source waiting for no longer.
_LONGEST_SECONDS = 1.0


def is_urgent(state: Obj | None) -> bool:
    """It may have a new command, or is aborted and still has traffic."""
    status = dig(state, "status", default={})
    # The wanted weight is 0 from the intent on, before the route has been written.
    has_traffic = status.get("wantedWeight") or status.get("confirmedWeight")
    if dig(status, "release", "aborted") and has_traffic:
        return True
    is_seen = status.get("observedGeneration") == dig(state, "metadata", "generation")
    return bool(dig(state, "spec", "commands")) and not is_seen


class HeadStarts:
    """Listing a large cluster takes seconds, so an abort first reads only its own namespace.

    One that is missed here waits for the cache like the rest.
    """

    def __init__(self, client: Client, queue: WorkQueue[Key]) -> None:
        self._client, self._queue = client, queue
        self._given: dict[Key, tuple[list[SourceReconciler], Cache]] = {}
        self._reading: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._tables: dict[str, tuple[float, list[Obj]]] = {}

    def give(self, source: Source) -> None:
        """Run a pass for each urgent Rollout of a source that is not served yet."""
        states = dict(each for at in source.namespaces for each in self._find(source.owner, at))
        shared, done = _shared_routes(states), threading.Event()
        served, snapshot = [SourceReconciler(source)], Cache.snapshot(self._client)
        for key in states:
            # One that waits its turn at a route must read it afresh.
            self._given[key] = served, Cache.snapshot(self._client) if key in shared else snapshot
        self._queue.add_batch(
            states, done.set, lambda key: Flow(source.key, Priority.URGENT, shared.get(key))
        )
        done.wait(_LONGEST_SECONDS)
        for key in states:
            self.take(key)

    def take(self, key: Key) -> tuple[list[SourceReconciler], Cache] | None:
        """What such a pass has in place of the served sources and the daemon's cache."""
        return self._given.pop(key, None)

    def _find(self, owner: Owner, namespace: str) -> Iterator[tuple[Key, Obj | None]]:
        with suppress(ApiError):
            for stub in self._candidates(namespace):
                key = ROLLOUT_STATE.key(stub["metadata"]["namespace"], stub["metadata"]["name"])
                is_own = Owner(installation_of(stub) or "", source_of(stub) or "") == owner
                if is_own and is_urgent(state := self._client.get(key)):
                    yield key, state

    def _candidates(self, namespace: str) -> list[Obj]:
        with self._reading[namespace]:
            until, found = self._tables.get(namespace, (0, []))
            if time.monotonic() > until:
                rows = self._client.table(ROLLOUT_STATE, namespace)
                found = [stub for cells, stub in rows if _may_be_urgent(cells, stub)]
                self._tables[namespace] = time.monotonic() + _SHARED_SECONDS, found
            return found


def _shared_routes(states: dict[Key, Obj | None]) -> dict[Key, Key]:
    """For each state that has one, a route that another of them edits too."""
    edits = [(key, route) for key, state in states.items() for route in edited_by(state)]
    editors = Counter(route for _, route in edits)
    return {key: route for key, route in edits if editors[route] > 1}


def _may_be_urgent(cells: Obj, stub: Obj) -> bool:
    """A release has traffic, and has failed or may have been given a command."""
    phase, is_edited = cells.get("Phase"), stub["metadata"]["generation"] > 1
    # Not "Confirmed": aborts that only wait for a witness would use up the time.
    is_releasing = phase != Phase.HEALTHY and bool(cells.get("Wanted"))
    return is_releasing and (is_edited or phase == Phase.DEGRADED)
