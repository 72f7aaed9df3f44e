"""Laying wanted fields over a live object, and the JSON patch that results.

Fields that were never wanted stay as they are, so server defaults and other controllers' fields
cause no writes. A list is wanted whole, but each entry keeps the defaults of its live twin.
"""

import operator
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import reduce
from typing import Any

import jsonpatch
import orjson

from plans import labels
from plans.normal import STRING_MAPS, as_stored, is_dropped, same_quantity
from plans.objects import Obj, annotations_of, clone, labels_of

# Keys that tell a list's entries apart, most telling first.
_IDENTITIES = ("mountPath", "name", "containerPort", "port", "host", "path", "key", "type")


def applied(wanted: Obj, live: Obj | None) -> Obj:
    """The live object as it should be. Fields that were wanted last time but not now are gone."""
    wanted = as_stored(wanted)
    outline = orjson.dumps(_outline(wanted), option=orjson.OPT_SORT_KEYS).decode()
    wanted["metadata"]["labels"] = {**labels_of(wanted), labels.MANAGED: "true"}
    wanted["metadata"]["annotations"] = {**annotations_of(wanted), labels.FIELDS: outline}
    earlier = None
    if (noted := annotations_of(live or {}).get(labels.FIELDS, outline)) != outline:
        with suppress(orjson.JSONDecodeError):
            earlier = orjson.loads(noted)
    return clone(_merge_map(wanted, live or {}, earlier))


def holds(live: Obj, wanted: Obj) -> bool:
    """Whether a live value already has everything that is wanted of it."""
    return _merge_map(wanted, live) == live


def patch(live: Obj, wanted: Obj) -> list[Obj]:
    """RFC 6902 operations that turn one into the other, without a precondition."""
    return sorted(_operations(live, wanted, ()), key=lambda operation: operation["path"])


def _operations(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[Obj]:
    """Left to itself, jsonpatch would `move` equal values and shift list entries one by one."""
    changes: list[Obj] = []
    shared: Iterable[Any] = ()
    if isinstance(old, dict) and isinstance(new, dict):
        if gone := {key: old[key] for key in old.keys() - new.keys()}:
            changes += jsonpatch.make_patch(gone, {})
        if added := {key: new[key] for key in new.keys() - old.keys()}:
            changes += jsonpatch.make_patch({}, added)
        shared = old.keys() & new.keys()
    elif isinstance(old, list) and isinstance(new, list) and _is_edited_in_place(old, new):
        shared = range(len(old))
    else:
        changes = [{"op": "replace", "path": "", "value": new}]
    for change in changes:
        yield {**change, "path": jsonpatch.JsonPointer.from_parts(path).path + change["path"]}
    for key in shared:
        if old[key] != new[key]:
            yield from _operations(old[key], new[key], (*path, str(key)))


def _is_edited_in_place(old: list[Any], new: list[Any]) -> bool:
    """A list whose entries have shifted is replaced whole."""
    return len(old) == len(new) and sum(map(operator.ne, old, new)) <= 4


def _merge_map(wanted: Obj, live: Obj, earlier: Any = None, name: str = "") -> Obj:
    earlier = earlier if isinstance(earlier, dict) else {}
    merged = dict(live)
    for key in (earlier.keys() & live.keys()) - wanted.keys():
        del merged[key]
        # Others may have put entries of their own in a map such as the annotations.
        shared = key in STRING_MAPS and isinstance(live[key], dict) and earlier[key]
        if shared and (rest := _merge_map({}, live[key], earlier[key])):
            merged[key] = rest
    for key, value in wanted.items():
        present = live.get(key)
        if present is None and is_dropped(name, key, value):
            continue
        if isinstance(value, dict):
            present = present if isinstance(present, dict) else {}
            merged[key] = _merge_map(value, present, earlier.get(key), key)
        elif _is_table(value) and _is_table(present):
            merged[key] = _merge_table(value, live[key], earlier.get(key))
        elif value != present and not same_quantity(name, key, value, present):
            merged[key] = value
    return merged


def _merge_table(wanted: list[Obj], live: list[Obj], earlier: Any) -> list[Obj]:
    spare = dict(enumerate(live))
    twins: dict[int, Obj] = {}
    for alike in (holds, _same_identity):
        for index, entry in enumerate(wanted):
            # Its own place first: in a long list that is where the twin nearly always is.
            places = () if index in twins else (index, *spare)
            place = next((i for i in places if i in spare and alike(spare[i], entry)), None)
            if place is not None:
                twins[index] = spare.pop(place)
    # Removing a field that only a neighbour had is harmless: the server defaults it again.
    once_wanted = reduce(_union, earlier, None) if isinstance(earlier, list) else None
    return [_merge_map(entry, twins.get(i, {}), once_wanted) for i, entry in enumerate(wanted)]


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(entry, dict) for entry in value)


def _same_identity(live: Obj, wanted: Obj) -> bool:
    key = next((key for key in _IDENTITIES if key in wanted), None)
    return key is not None and live.get(key) == wanted[key]


def _outline(value: Any) -> Any:
    """The keys alone, so that the annotation that holds it gives away no Secret."""
    if isinstance(value, dict):
        return {key: _outline(item) for key, item in value.items()}
    return [_outline(entry) for entry in value] if _is_table(value) else 0


def _union(left: Any, right: Any) -> Any:
    if isinstance(left, dict) and isinstance(right, dict):
        return {key: _union(left.get(key), right.get(key)) for key in left | right}
    return left + right if isinstance(left, list) and isinstance(right, list) else left or right
