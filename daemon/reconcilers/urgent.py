"""The Rollouts that go before all others, even before the cache has been filled."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from daemon.cluster.cache import Cache
from daemon.cluster.client import Client
from daemon.reconcilers.source import Source, SourceReconciler
from daemon.runtime.workqueue import Flow, Priority, WorkQueue
from plans.errors import ApiError
from plans.indexes import source_of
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
    if dig(status, "release", "aborted") and status.get("wantedWeight"):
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
        keys = [key for at in source.namespaces for key in self._find(source.owner, at)]
        inputs, done = ([SourceReconciler(source)], Cache.snapshot(self._client)), threading.Event()
        self._given.update(dict.fromkeys(keys, inputs))
        self._queue.add_batch(keys, done.set, Flow(source.key, Priority.URGENT))
        done.wait(_LONGEST_SECONDS)
        for key in keys:
            self.take(key)

    def take(self, key: Key) -> tuple[list[SourceReconciler], Cache] | None:
        """What such a pass has in place of the served sources and the daemon's cache."""
        return self._given.pop(key, None)

    def _find(self, owner: Owner, namespace: str) -> Iterator[Key]:
        with suppress(ApiError):
            for stub in self._candidates(namespace):
                key = ROLLOUT_STATE.key(stub["metadata"]["namespace"], stub["metadata"]["name"])
                is_own = Owner(installation_of(stub) or "", source_of(stub) or "") == owner
                if is_own and is_urgent(self._client.get(key)):
                    yield key

    def _candidates(self, namespace: str) -> list[Obj]:
        with self._reading[namespace]:
            until, found = self._tables.get(namespace, (0, []))
            if time.monotonic() > until:
                rows = self._client.table(ROLLOUT_STATE, namespace)
                found = [stub for cells, stub in rows if _may_be_urgent(cells, stub)]
                self._tables[namespace] = time.monotonic() + _SHARED_SECONDS, found
            return found


def _may_be_urgent(cells: Obj, stub: Obj) -> bool:
    """A release has traffic, and has failed or may have been given a command."""
    phase, is_edited = cells.get("Phase"), stub["metadata"]["generation"] > 1
    is_releasing = phase != Phase.HEALTHY and bool(cells.get("Wanted"))
    return is_releasing and (is_edited or phase == Phase.DEGRADED)
