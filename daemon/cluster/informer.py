"""The objects of one kind, kept current by a list and then a watch."""

import random
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable

import structlog

from daemon.cluster.client import Client
from daemon.cluster.packed import Packed, version_of
from plans.errors import ApiError
from plans.indexes import SELECTORS, Term, slimmed, terms_of
from plans.objects import Key, Kind, Obj

Listener = Callable[[Key, Iterable[Term]], None]

_WATCH_SECONDS = (240, 300)
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.1, 5.0

log = structlog.get_logger()


class Informer:
    """The listener is told of every change, with the terms that the object had and has.

    One that is stopped can still list, but watches nothing.
    """

    def __init__(self, client: Client, kind: Kind, namespace: str, listener: Listener) -> None:
        self._client = client
        self._kind = kind
        self._namespace = namespace
        self._listener = listener
        self._lock = threading.Lock()
        # Held from comparing a resourceVersion until acting on it, or the deleted could return.
        self._changing = threading.RLock()
        self._objects: dict[Key, Packed] = {}
        self._index: dict[Term, set[Key]] = defaultdict(set)
        # Everything up to this resourceVersion is known.
        self._version = 0
        self._watcher: threading.Thread | None = None
        self._stopped = False
        # When the last good list began, its processor time, and why one has failed since.
        self.listed_at = self.cost = 0.0
        self.error: ApiError | None = None

    def get(self, key: Key) -> Obj | None:
        packed = self._objects.get(key)
        return packed.obj if packed else None

    def version(self, key: Key) -> int | None:
        packed = self._objects.get(key)
        return packed.version if packed else None

    def all(self, namespace: str) -> list[Obj]:
        return [packed.obj for _, packed in self._within(namespace)]

    def applied_by(self, source: str, namespace: str) -> list[Key]:
        return [key for key, packed in self._within(namespace) if packed.applier == source]

    def indexed(self, term: Term) -> list[Obj]:
        with self._lock:
            found = [self._objects[key] for key in sorted(self._index.get(term, ()))]
        return [packed.obj for packed in found]

    def count(self, term: Term) -> int:
        with self._lock:
            return len(self._index.get(term, ()))

    def refresh(self) -> None:
        """List afresh. If that finds news, the watch may have stalled, so another takes over."""
        if (self._list() or self._watcher is None) and not self._stopped:
            name = f"watch {self._kind.name}"
            self._watcher = threading.Thread(target=self._watch, name=name, daemon=True)
            self._watcher.start()

    def stop(self) -> None:
        self._stopped = True

    def note(self, obj: Obj) -> None:
        """Take in the reply to a write, so that the next pass need not wait for the watch."""
        with self._changing:
            if version_of(obj) > self._version:
                self._put(obj)

    def forget(self, key: Key, up_to: int) -> bool:
        with self._lock:
            old = self._objects.get(key)
            if old is None or old.version > up_to:
                return False
            del self._objects[key]
            terms = self._reindex(key, old.obj, None)
        self._listener(key, terms)
        return True

    def _within(self, namespace: str) -> list[tuple[Key, Packed]]:
        with self._lock:
            return [item for item in self._objects.items() if namespace in ("", item[0].namespace)]

    def _put(self, obj: Obj, listed_at: int = 0) -> bool:
        """A list overrules whatever is not newer than itself, as after a restore from backup."""
        key = self._key(obj)
        with self._lock:
            old = self._objects.get(key)
            if old is not None and old.version >= version_of(obj):
                is_same = (old.version, old.api_version) == (version_of(obj), obj["apiVersion"])
                if is_same or old.version > listed_at:
                    return False
            self._objects[key] = Packed.of(slimmed(self._kind, obj))
            terms = self._reindex(key, old.obj if old else None, obj)
        self._listener(key, terms)
        return True

    def _reindex(self, key: Key, old: Obj | None, new: Obj | None) -> set[Term]:
        had, has = (set(terms_of(key, obj)) if obj else set() for obj in (old, new))
        for term in had - has:
            self._index[term].discard(key)
            if not self._index[term]:
                del self._index[term]
        for term in has - had:
            self._index[term].add(key)
        return had | has

    def _list(self) -> bool:
        """Whether anything differed from what was known."""
        listed: set[Key] = set()
        known, version, news = self._version, 0, False
        began, spent = time.monotonic(), time.thread_time()
        try:
            for page in self._client.pages(self._kind, self._namespace, self._selector):
                version = version_of(page)
                listed.update(map(self._key, page["items"]))
                with self._changing:
                    if version < known:
                        self._rewind()
                        known, news = 0, True
                    # The watch may have gone past this list, and seen some of it deleted.
                    for item in page["items"]:
                        if version >= self._version or self._key(item) in self._objects:
                            news |= self._put(item, version)
        except ApiError as error:
            if error.status != 404:
                self.error = error
                raise
            version = 0  # its CRD has been deleted, and its objects with it
        with self._changing:
            with self._lock:
                gone = self._objects.keys() - listed
            up_to = version or self._newest()
            news |= any([self.forget(key, up_to) for key in gone])  # noqa: C419
            self._version = max(self._version, version)
        self.listed_at, self.cost = began, time.thread_time() - spent
        if self.error:
            self.error = None
            self._listener(self._kind.key(self._namespace, ""), ())
        return news

    def _rewind(self) -> None:
        """The cluster was restored from a backup, so anything listed is newer than what is held."""
        self._version = 0
        with self._lock:
            self._objects = {key: each._replace(version=0) for key, each in self._objects.items()}

    def _watch(self) -> None:
        backoff = 0.0
        failed = False
        while self._is_current():
            began = time.monotonic()
            try:
                if failed:
                    self._list()
                self._follow()
                failed = False
            except ApiError as error:
                log.debug("watch ended", kind=self._kind.name, error=str(error))
                failed = True
            # Only a watch that lasted shows that the server is well, however it ended.
            lasted = time.monotonic() - began > _LONGEST_BACKOFF
            backoff = 0 if lasted else min(_LONGEST_BACKOFF, backoff * 2 or _FIRST_BACKOFF)
            time.sleep(backoff)

    def _follow(self) -> None:
        seconds = random.randint(*_WATCH_SECONDS)
        for event in self._client.watch(
            self._kind, self._namespace, self._selector, str(self._version), seconds
        ):
            if not self._is_current():
                return
            obj, version = event["object"], version_of(event["object"])
            with self._changing:
                if version > self._version:
                    if event["type"] == "DELETED":
                        self.forget(self._key(obj), version)
                    elif event["type"] != "BOOKMARK":
                        self._put(obj)
                    self._version = version

    def _is_current(self) -> bool:
        return self._watcher is threading.current_thread() and not self._stopped

    def _newest(self) -> int:
        return max((packed.version for _, packed in self._within("")), default=0)

    def _key(self, obj: Obj) -> Key:
        metadata = obj["metadata"]
        return Key(self._kind, sys.intern(metadata.get("namespace", "")), metadata["name"])

    @property
    def _selector(self) -> str:
        return SELECTORS.get(self._kind, "")
