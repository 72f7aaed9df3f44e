"""A view of the cluster that is fed by watches, and that tells readers when to read again."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

import structlog

from daemon.cluster.client import Client
from daemon.cluster.informer import Informer
from daemon.cluster.openapi import OpenApi
from plans.errors import ApiError, Forbidden
from plans.indexes import SELECTORS, Term
from plans.objects import ROLLOUT_STATE, Key, Kind, Obj, key_of
from plans.openapi.schema import Schema

# Lists that nobody asked for may use this share of a core.
_RELIST_BUDGET = 0.003
_FREE_RELIST_SECONDS = 0.05
_LONGEST_SHARED_FAILURE = 5.0

# What one informer holds: a kind in a namespace or, with "", everywhere.
Scope = tuple[Kind, str]
# One object, all of a kind in a namespace, or those of a kind that have a term.
Interest = Key | tuple[Kind, str] | tuple[Kind, Term]

log = structlog.get_logger()


class Cache:
    """A kind is watched from when it is first read: everywhere, or in each namespace read."""

    def __init__(self, client: Client, per_namespace: bool, wake: Callable[[Key], None]) -> None:
        self._client = client
        self._per_namespace = per_namespace
        self.wake = wake
        self.openapi = OpenApi(client)
        self._informers: dict[Scope, Informer] = {}
        self._starting: dict[Scope, threading.Lock] = defaultdict(threading.Lock)
        self._failed_starts: dict[Scope, tuple[float, ApiError]] = {}
        self._lock = threading.Lock()
        # Each Rollout has a dozen entries here, and a short list takes a third of a set's memory.
        self._readers: dict[Interest, list[Key]] = {}
        self._reads: dict[Key, list[Interest]] = {}
        self._relisted_at = -math.inf
        self._stopped = False

    @classmethod
    def snapshot(cls, client: Client) -> "Cache":
        """It lists a kind in a namespace when that is first read, and watches nothing."""
        cache = cls(client, per_namespace=True, wake=lambda _: None)
        cache.stop()
        return cache

    def view(self, reader: Key | None = None) -> "View":
        """With a reader, a change to anything read through the view wakes that reader."""
        return View(self, reader)

    def informer(self, kind: Kind, namespace: str) -> Informer | None:
        """None if the cluster does not serve the kind."""
        scope = self._scope(kind, namespace)
        informer = self._informers.get(scope)
        if informer is None and self._client.find(kind):
            with self._starting[scope]:
                informer = self._informers.get(scope) or self._start(scope)
        return informer

    def informers(self, kind: Kind) -> list[Informer]:
        """Those that have been started."""
        return [each for at, each in self._informers.copy().items() if at[0] == kind]

    def watches(self, kind: Kind, namespace: str) -> bool:
        return self._scope(kind, namespace) in self._informers

    def is_cluster_wide(self, kind: Kind) -> bool:
        resource = self._client.find(kind)
        return resource is not None and not resource.namespaced

    def api_version(self, kind: Kind) -> str | None:
        resource = self._client.find(kind)
        return resource.api_version if resource else None

    def fetch(self, key: Key, api_version: str | None = None) -> Obj | None:
        """Past the cache."""
        obj = self._client.get(key, api_version)
        if obj:
            obj["metadata"].pop("managedFields", None)
        return obj

    def note(self, obj: Obj) -> None:
        key = key_of(obj)
        label = SELECTORS.get(key.kind)
        belongs = label is None or label in obj["metadata"].get("labels", ())
        informer = self._informers.get(self._scope(*key[:2]))
        if belongs and informer and obj["apiVersion"] == self.api_version(key.kind):
            informer.note(obj)

    def forget(self, obj: Obj) -> None:
        key = key_of(obj)
        if informer := self._informers.get(self._scope(*key[:2])):
            informer.forget(key, int(obj["metadata"]["resourceVersion"]))

    def scopes(self) -> list[Scope]:
        return list(self._informers.copy())

    def read_by(self, readers: Iterable[Key]) -> set[Scope]:
        with self._lock:
            reads = {each for reader in readers for each in self._reads.get(reader, ())}
        return {self._scope(each[0], _namespace_of(each)) for each in reads}

    def stale(self, scopes: Iterable[Scope], since: float) -> list[Scope]:
        """Those that are watched, and whose last list failed or began before this time."""
        found = {at: self._informers.get(at) for at in (self._scope(*each) for each in scopes)}
        return sorted(
            at for at, each in found.items() if each and (each.error or each.listed_at < since)
        )

    def take_due(self) -> list[Scope]:
        """All scopes, if it is time to catch up unasked. For a large cache that is less often."""
        now, informers = time.monotonic(), self._informers.copy()
        cost = sum(each.cost for each in informers.values()) - _FREE_RELIST_SECONDS
        if now < self._relisted_at + cost / _RELIST_BUDGET:
            return []
        self._relisted_at = now
        return list(informers)

    def relist(self, scope: Scope) -> None:
        """Catch up with whatever its watch has missed."""
        try:
            if informer := self._informers.get(scope):
                informer.refresh()
        except ApiError as error:
            log.warning("cannot list", kind=scope[0].name, namespace=scope[1], error=str(error))
            if error.status != 403:
                raise
            # Only those who still read it need fail, and each can say why.
            self._drop(scope)

    def keep_only(self, namespaces: Collection[str]) -> None:
        for scope in self._informers.copy():
            if scope[1] not in ("", *namespaces):
                self._drop(scope)

    def rescope(self, per_namespace: bool) -> None:
        """Watch in the other way from now on. Every reader must read again."""
        self._per_namespace = per_namespace
        for scope in self._informers.copy():
            self._drop(scope)
        for reader in self.readers():
            self.wake(reader)

    def readers(self) -> list[Key]:
        with self._lock:
            return list(self._reads)

    def stop(self) -> None:
        self._stopped = True
        for informer in self._informers.copy().values():
            informer.stop()

    def subscriptions(self, reader: Key) -> set[Interest]:
        with self._lock:
            return set(self._reads.get(reader, ()))

    def subscribe(self, reader: Key, interest: Interest) -> None:
        with self._lock:
            self._readers.setdefault(interest, []).append(reader)
            self._reads.setdefault(reader, []).append(interest)

    def unsubscribe(self, reader: Key, kept: Collection[Interest] = ()) -> None:
        with self._lock:
            for interest in self._reads.pop(reader, ()):
                if interest in kept:
                    self._reads.setdefault(reader, []).append(interest)
                    continue
                self._readers[interest].remove(reader)
                if not self._readers[interest]:
                    del self._readers[interest]

    def _scope(self, kind: Kind, namespace: str) -> Scope:
        return kind, namespace if self._per_namespace else ""

    def _start(self, scope: Scope) -> Informer:
        """A list that was slow to fail answers those who come next, or each would wait in turn."""
        began, informer = time.monotonic(), Informer(self._client, *scope, self._changed)
        if (failed := self._failed_starts.get(scope)) and began < failed[0]:
            raise ApiError(failed[1].status, str(failed[1]))
        if self._stopped:
            informer.stop()
        try:
            informer.refresh()
        except ApiError as error:
            now = time.monotonic()
            self._failed_starts[scope] = now + min(now - began, _LONGEST_SHARED_FAILURE), error
            raise
        self._informers[scope] = informer
        return informer

    def _drop(self, scope: Scope) -> None:
        """Its readers would hear of no more changes, so they must read again."""
        if informer := self._informers.pop(scope, None):
            informer.stop()
        with self._lock:
            readers = {
                reader
                for interest, readers in self._readers.items()
                if self._scope(interest[0], _namespace_of(interest)) == scope
                for reader in readers
            }
        for reader in readers:
            self.wake(reader)

    def _changed(self, key: Key, terms: Iterable[Term]) -> None:
        interests: list[Interest] = [key, key[:2], *((key.kind, term) for term in terms)]
        with self._lock:
            readers = {reader for each in interests for reader in self._readers.get(each, ())}
        for reader in readers:
            self.wake(reader)


class View:
    """It subscribes before it reads, so that no change falls between the two."""

    def __init__(self, cache: Cache, reader: Key | None) -> None:
        self._cache = cache
        self._reader = reader
        self._earlier = cache.subscriptions(reader) if reader else set()
        self._interests: set[Interest] = set()

    def get(self, key: Key) -> Obj | None:
        informer = self._informer(key.kind, key.namespace, key)
        return informer.get(key) if informer else None

    def version(self, key: Key) -> int | None:
        """The object's resourceVersion, without the cost of unpacking it."""
        informer = self._informer(key.kind, key.namespace, key)
        return informer.version(key) if informer else None

    def fetch(self, key: Key, api_version: str | None = None) -> Obj | None:
        """Also finds what the cache leaves out or holds in another API version."""
        cached = self.get(key)
        if cached is None and key.kind not in SELECTORS:
            return None
        if cached and api_version in (None, cached["apiVersion"]):
            return cached
        return self._cache.fetch(key, api_version)

    def read(self, key: Key) -> Obj | None:
        """From the API server, each time. It needs only the right to `get`, and wakes nobody."""
        try:
            return self._cache.fetch(key)
        except ApiError as error:
            if error.status == 403:
                raise Forbidden(f"{key}: {error}") from error
            raise

    def all(self, kind: Kind, namespace: str) -> list[Obj]:
        informer = self._informer(kind, namespace, (kind, namespace))
        return informer.all(namespace) if informer else []

    def applied_by(self, source: str, kind: Kind, namespace: str) -> list[Key]:
        informer = self._informer(kind, namespace, (kind, namespace))
        return informer.applied_by(source, namespace) if informer else []

    def indexed(self, kind: Kind, term: Term) -> list[Obj]:
        if not term[0]:
            return []  # terms are about namespaced objects, and "" would watch every namespace
        informer = self._informer(kind, term[0], (kind, term))
        if informer and kind == ROLLOUT_STATE:
            # A Rollout may edit a route in another namespace than its own.
            return [obj for each in self._cache.informers(kind) for obj in each.indexed(term)]
        return informer.indexed(term) if informer else []

    def api_version(self, kind: Kind) -> str | None:
        return self._cache.api_version(kind)

    def schema(self, api_version: str, kind: str) -> Schema:
        return self._cache.openapi.schema(api_version, kind)

    def watches(self, kind: Kind, namespace: str) -> bool:
        return self._cache.watches(kind, namespace)

    def is_cluster_wide(self, kind: Kind) -> bool:
        return self._cache.is_cluster_wide(kind)

    def list_errors(self, scopes: Iterable[Scope]) -> list[str]:
        """The reader is woken when one of them can be listed again."""
        errors = []
        for scope in self._cache.stale(scopes, 0):
            if (informer := self._informer(*scope, scope)) and (error := informer.error):
                errors.append(f"cannot list {scope[0].name}: {error}")
        return errors

    def wake(self) -> None:
        if self._reader:
            self._cache.wake(self._reader)

    def close(self) -> None:
        """End the reader's subscriptions to what it has not read this time."""
        if self._reader:
            self._cache.unsubscribe(self._reader, self._interests)

    def _informer(self, kind: Kind, namespace: str, interest: Interest) -> Informer | None:
        if self._reader and interest not in self._interests:
            self._interests.add(interest)
            if interest not in self._earlier:
                self._cache.subscribe(self._reader, interest)
        return self._cache.informer(kind, namespace)


def _namespace_of(interest: Interest) -> str:
    place = interest[1]
    return place if isinstance(place, str) else place[0]
