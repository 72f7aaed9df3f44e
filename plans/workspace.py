"""Copies of cluster objects for pure code to read and edit."""

from collections.abc import Iterable, Mapping
from typing import Protocol

from plans.objects import Key, Kind, Obj, clone, has_labels, key_of, labels_of


class Unroutable(Exception):
    """The objects cannot carry the split. The message says which one, and what to change."""


class Objects(Protocol):
    """A read-only view of the cluster. What it returns is shared and must not be changed."""

    def get(self, key: Key) -> Obj | None: ...

    def all(self, kind: Kind, namespace: str) -> Iterable[Obj]: ...

    def api_version(self, kind: Kind) -> str | None:
        """The `apiVersion` in which objects of this kind are read; None if it is not served."""


class Workspace:
    """Collects a router's edits to users' objects, and the objects that it makes whole."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self.edited: dict[Key, Obj] = {}
        self.made: dict[Key, Obj] = {}

    def find(self, key: Key) -> Obj | None:
        return self.edited.get(key) or self._objects.get(key)

    def read(self, key: Key) -> Obj:
        """An object that must exist, and that must not be changed."""
        obj = self.find(key)
        if obj is None:
            raise Unroutable(f"{key} does not exist")
        return obj

    def edit(self, key: Key) -> Obj:
        """A copy of a user's object, to change in place."""
        if key not in self.edited:
            self.edited[key] = clone(self.read(key))
        return self.edited[key]

    def make(self, obj: Obj) -> None:
        """Ask for an object of our own. It is deleted when a later write stops asking."""
        self.made[key_of(obj)] = obj

    def select(self, kind: Kind, namespace: str, wanted: Mapping[str, str]) -> list[Key]:
        found = self._objects.all(kind, namespace)
        return sorted(key_of(obj) for obj in found if has_labels(labels_of(obj), wanted))

    def api_version(self, kind: Kind) -> str:
        version = self._objects.api_version(kind)
        if version is None:
            raise Unroutable(f"the cluster does not serve {kind.name}.{kind.group}")
        return version


class FixedObjects:
    """A view of a given list of objects, such as those of a folder."""

    def __init__(self, objects: Iterable[Obj], versions: Mapping[Kind, str] | None = None) -> None:
        self._objects = {key_of(obj): obj for obj in objects}
        self._versions = {key.kind: obj["apiVersion"] for key, obj in self._objects.items()}
        self._versions.update(versions or {})

    def get(self, key: Key) -> Obj | None:
        return self._objects.get(key)

    def all(self, kind: Kind, namespace: str) -> Iterable[Obj]:
        return [obj for key, obj in self._objects.items() if key[:2] == (kind, namespace)]

    def api_version(self, kind: Kind) -> str | None:
        return self._versions.get(kind)
