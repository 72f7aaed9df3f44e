"""An object as the cache holds it: as JSON, which takes a quarter of the memory of its dicts."""

import sys
from functools import lru_cache
from typing import NamedTuple

import orjson

from plans.indexes import applier_of
from plans.objects import Obj

# Enough for the passes that are under way, which read each of their objects several times.
_unpack = lru_cache(maxsize=256)(orjson.loads)


class Packed(NamedTuple):
    version: int
    api_version: str
    # The source that applied it, or "".
    applier: str
    text: bytes

    @classmethod
    def of(cls, obj: Obj) -> "Packed":
        api_version, applier = sys.intern(obj["apiVersion"]), sys.intern(applier_of(obj))
        return cls(version_of(obj), api_version, applier, compact_json(obj))

    @property
    def obj(self) -> Obj:
        """It may be shared with other readers, and must not be changed."""
        obj: Obj = _unpack(self.text)
        return obj


def compact_json(obj: Obj) -> bytes:
    """For keeping: orjson's own buffer is up to several times too large."""
    return memoryview(orjson.dumps(obj)).tobytes()


def version_of(obj: Obj) -> int:
    return int(obj["metadata"]["resourceVersion"])
