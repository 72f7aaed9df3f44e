"""The rows of the dashboard's first page. Each is made again only when its state has changed."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import orjson

from daemon.cluster.packed import compact_json, version_of
from daemon.commands.view import summarise
from daemon.manager import Manager
from plans.objects import ROLLOUT_STATE, Key, Obj, key_of
from plans.sync.desired import owner_of


class _Row(NamedTuple):
    version: int
    text: orjson.Fragment


class Listing:
    """For one thread at a time."""

    def __init__(self, manager: Manager) -> None:
        self._manager = manager
        self._rows: dict[Key, _Row] = {}

    def by_namespace(self) -> dict[str, list[orjson.Fragment]]:
        is_serving = all(map(self._manager.leases.holds, self._manager.sources))
        self._rows = dict(self._cached() if is_serving else self._listed())
        rows = defaultdict(list)
        for key in sorted(self._rows):
            rows[key.namespace].append(self._rows[key].text)
        return dict(rows)

    def _cached(self) -> Iterator[tuple[Key, _Row]]:
        view = self._manager.cache.view()
        for source in self._manager.sources.values():
            for key in source.named_states():
                if (row := self._rows.get(key)) and row.version == view.version(key):
                    yield key, row
                elif (state := view.get(key)) and not source.owner.objection(state):
                    yield key, _row_of(state)

    def _listed(self) -> Iterator[tuple[Key, _Row]]:
        """A replica keeps no cache for the sources that another serves."""
        manager = self._manager
        for namespace in manager.settings.watched_namespaces or [""]:
            for page in manager.client.pages(ROLLOUT_STATE, namespace):
                ours = (state for state in page["items"] if is_ours(manager, state))
                yield from ((key_of(state), _row_of(state)) for state in ours)


def is_ours(manager: Manager, state: Obj) -> bool:
    """Another installation may keep its states in the same namespaces."""
    source = manager.sources.get(owner_of(state) or "")
    if source is None or source.owner.objection(state):
        return False
    return not source.scope.namespace_refusal(key_of(state))


def _row_of(state: Obj) -> _Row:
    return _Row(version_of(state), orjson.Fragment(compact_json(summarise(state))))
