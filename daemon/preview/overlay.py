"""The cluster as it would be: listed once, with planned writes laid over it in memory."""

from collections import defaultdict
from contextlib import suppress

from daemon.cluster.cache import Cache, View
from daemon.cluster.client import Client
from plans.errors import ApiError
from plans.indexes import SELECTORS, Term, applier_of, slimmed, terms_of
from plans.objects import NAMESPACE, ROLLOUT, SECRET, SOURCE_STATE, Key, Kind, Obj, key_of, kind_of


class OverlayView(View):
    """It needs only `get` and `list`, and can do without Secrets.

    What Argo Rollouts owns appears as it will after the handover: without that owner.
    """

    def __init__(self, client: Client) -> None:
        self.cache = Cache(client, per_namespace=True, wake=lambda _: None)
        super().__init__(self.cache, None)
        self.left_by_argo: set[Key] = set()
        self._client = client
        self._listed: set[tuple[Kind, str]] = set()
        self._live: dict[Key, Obj | None] = {}
        self._objects: dict[Kind, dict[Key, Obj]] = defaultdict(dict)
        self._planned: dict[Key, Obj | None] = {}
        self._index: dict[tuple[Kind, Term], set[Key]] = defaultdict(set)

    def put(self, key: Key, obj: Obj | None) -> None:
        self._planned[key] = obj
        self._store(key, obj)

    def live(self, key: Key, api_version: str | None = None) -> Obj | None:
        """The object before any planned write. Ask before putting it."""
        if key not in self._live:
            self._live[key] = super().fetch(key, api_version)
        return self._live[key]

    def get(self, key: Key) -> Obj | None:
        if key.kind == SOURCE_STATE:
            # For its freezes, which a team that may not read them has to do without.
            with suppress(ApiError):
                return self._client.get(key)
            return None
        self._list(key.kind, key.namespace)
        return self._objects[key.kind].get(key)

    def fetch(self, key: Key, api_version: str | None = None) -> Obj | None:
        return self._planned[key] if key in self._planned else self.live(key, api_version)

    def read(self, key: Key) -> Obj | None:
        """A Namespace is read only for its uid, and may be about to be created."""
        if key.kind != NAMESPACE:
            return super().read(key)
        return {"kind": key.kind.name, "metadata": {"name": key.name, "uid": ""}}

    def all(self, kind: Kind, namespace: str) -> list[Obj]:
        self._list(kind, namespace)
        return [obj for key, obj in self._objects[kind].items() if namespace in ("", key.namespace)]

    def applied_by(self, source: str, kind: Kind, namespace: str) -> list[Key]:
        return [key_of(obj) for obj in self.all(kind, namespace) if applier_of(obj) == source]

    def indexed(self, kind: Kind, term: Term) -> list[Obj]:
        if kind == SOURCE_STATE:
            state = self.get(key := kind.key(*term))
            return [state] if state and term in terms_of(key, state) else []
        self._list(kind, term[0])
        return [self._objects[kind][key] for key in sorted(self._index[kind, term])]

    def _list(self, kind: Kind, namespace: str) -> None:
        if self._listed & {(kind, namespace), (kind, "")} or not self._client.find(kind):
            return
        try:
            listed = self._client.list(kind, namespace, SELECTORS.get(kind, ""))
        except ApiError as error:
            if (kind, error.status) != (SECRET, 403):
                raise
            listed = []
        self._listed.add((kind, namespace))
        for obj in listed:
            if key_of(obj) not in self._planned:
                self._store(key_of(obj), self._handed_over(slimmed(kind, obj)))

    def _handed_over(self, obj: Obj) -> Obj:
        if any(kind_of(owner) == ROLLOUT for owner in obj["metadata"].get("ownerReferences", ())):
            del obj["metadata"]["ownerReferences"]
            self.left_by_argo.add(key_of(obj))
        return obj

    def _store(self, key: Key, obj: Obj | None) -> None:
        if former := self._objects[key.kind].pop(key, None):
            for term in terms_of(key, former):
                self._index[key.kind, term].discard(key)
        if obj:
            self._objects[key.kind][key] = obj
            for term in terms_of(key, obj):
                self._index[key.kind, term].add(key)
