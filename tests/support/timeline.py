"""Every state that a namespace went through, so that a test can check what held all along."""

import threading
from collections import Counter
from typing import NamedTuple

from daemon.sandbox.node.follow import follow
from plans import labels
from plans.objects import INGRESS, POD, REPLICA_SET, SERVICE, annotations_of, dig, key_of, labels_of
from tests.support.pods import is_ready, version_of
from tests.support.waiting import eventually

_KINDS = (REPLICA_SET, POD, SERVICE, INGRESS)
_WEIGHT = "nginx.ingress.kubernetes.io/canary-weight"


class Moment(NamedTuple):
    """Versions are image tags. The pods of a Deployment count too."""

    sizes: Counter
    ready: Counter
    # The version that each Service is pinned to, or None.
    selected: dict
    # That of the NGINX canary Ingress.
    weight: int

    def share(self, version):
        """The weight that the Ingresses give to a version."""
        weights = {"stable": 100 - self.weight, "canary": self.weight}
        return sum(weight for name, weight in weights.items() if self.selected[name] == version)


class Timeline:
    """A context manager. One etcd numbers the writes to all kinds, which puts them in order."""

    def __init__(self, team):
        self._client, self._namespace = team.client, team.namespace
        self._events = []
        self._stopped = threading.Event()

    def __enter__(self):
        for kind in _KINDS:
            follow(self._client, kind, self._note, lambda obj: self._note(obj, True), self._stopped)
        self._start = eventually(self._caught_up)
        return self

    def __exit__(self, *_):
        try:
            self._end = eventually(self._caught_up)
        finally:
            self._stopped.set()

    def __iter__(self):
        objects = {}
        for version, key, obj in sorted(self._events, key=lambda event: event[0]):
            objects[key] = obj
            if self._start <= version <= self._end:
                yield _moment({key: obj for key, obj in objects.items() if obj})

    def _note(self, obj, gone=False):
        if obj["metadata"]["namespace"] == self._namespace:
            self._events.append((_serial(obj), key_of(obj), None if gone else obj))

    def _caught_up(self):
        """The number of the last write, once the watches have shown all that is listed."""
        events = self._events.copy()
        seen = {key: obj for _, key, obj in events}
        listed = [obj for kind in _KINDS for obj in self._client.list(kind, self._namespace)]
        complete = {_serial(obj) for obj in seen.values() if obj} == set(map(_serial, listed))
        return complete and max(serial for serial, _, _ in events)


def _serial(obj):
    return int(obj["metadata"]["resourceVersion"])


def _moment(objects):
    sizes, ready, versions, pins, weight = Counter(), Counter(), {}, {}, 0
    for key, obj in objects.items():
        if key.kind == REPLICA_SET:
            version = version_of(obj["spec"]["template"])
            sizes[version] += obj["spec"]["replicas"]
            versions[labels_of(obj).get(labels.REVISION, "")] = version
        elif key.kind == POD:
            ready[version_of(obj)] += is_ready(obj)
        elif key.kind == SERVICE:
            pins[key.name] = dig(obj, "spec", "selector", labels.REVISION)
        else:
            weight += int(annotations_of(obj).get(_WEIGHT, 0))
    return Moment(+sizes, +ready, {name: versions.get(pin) for name, pin in pins.items()}, weight)
