"""Laying a wanted object over a live one, and the JSON patch that results."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any

import jsonpatch
import orjson
from jsonpointer import JsonPointer

from plans import fields, labels
from plans.merge import holds, merged
from plans.normal import as_stored
from plans.objects import Obj, annotations_of, clone, labels_of
from plans.openapi.schema import Schema, offline_schema

__all__ = ["applied", "holds", "patch"]

# The API server takes 10,000, with the precondition.
_MOST_OPERATIONS = 9_000
OUR_PREFIX = "weighbridge.dev/"


def applied(
    wanted: Obj, live: Obj | None, schema: Schema | None = None, ignored: Iterable[str] = ()
) -> Obj:
    """The live object as it should be. Fields that were wanted last time but not now are gone.

    What is at the `ignored` JSON pointers is wanted only of a new object.
    """
    schema = schema or offline_schema(wanted["apiVersion"], wanted["kind"])
    wanted = as_stored(wanted)
    text = annotations_of(live or {}).get(labels.FIELDS, "")
    earlier = fields.read(text)
    result = clone(merged(wanted, live, earlier or _left_by_kubectl(live, wanted, schema), schema))
    for pointer in ignored if live else ():
        _keep(JsonPointer(pointer).parts, live, result)
    marks = {k: v for k, v in annotations_of(wanted).items() if k.startswith(OUR_PREFIX)}
    result["metadata"]["labels"] = labels_of(result) | {labels.MANAGED: "true"}
    notes = result["metadata"]["annotations"] = annotations_of(result) | marks
    note = fields.written(fields.noted(wanted, schema), notes | {labels.FIELDS: ""})
    # An upgrade is no reason to write.
    if text != note and not (result == live and earlier == fields.in_format_1(wanted)):
        text = note
    notes[labels.FIELDS] = text
    return result


def patch(live: Obj, wanted: Obj) -> list[Obj]:
    """RFC 6902 operations that turn one into the other, without a precondition."""
    difference = jsonpatch.JsonPatch.from_diff(*_differing(live, wanted), dumps=_as_json)
    operations: list[Obj] = difference.patch
    if len(operations) > _MOST_OPERATIONS:
        changed = (key for key in wanted if key in live and live[key] != wanted[key])
        return patch({**live, **dict.fromkeys(changed)}, wanted)
    if any(each["op"] == "move" for each in operations):
        return list(_without_moves(operations, clone(live)))
    return operations


def _differing(live: Obj, wanted: Obj) -> tuple[Obj, Obj]:
    """Without what is equal, which jsonpatch is slow to walk."""
    old, new = dict(live), dict(wanted)
    for key in live.keys() & wanted.keys():
        if _same(live[key], wanted[key]):
            del old[key], new[key]
        elif isinstance(live[key], dict) and isinstance(wanted[key], dict):
            old[key], new[key] = _differing(live[key], wanted[key])
        elif isinstance(live[key], list) and isinstance(wanted[key], list):
            # Nulls keep the places of the entries that both begin with.
            start = [None for _ in takewhile(bool, map(_same, live[key], wanted[key]))]
            old[key], new[key] = (start + each[key][len(start) :] for each in (live, wanted))
    return old, new


def _same(one: Any, other: Any) -> bool:
    """As JSON, where 1 is not true."""
    return one == other and _as_json(one) == _as_json(other)


def _as_json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def _without_moves(operations: list[Obj], document: Obj) -> Iterator[Obj]:
    """A move from `stable: 100` to `canary: 100` would not say what it writes."""
    for each in operations:
        steps = [each]
        if each["op"] == "move":
            value = JsonPointer(each["from"]).resolve(document)
            steps = [
                {"op": "remove", "path": each["from"]},
                {"op": "add", "path": each["path"], "value": value},
            ]
        yield from map(clone, steps)
        jsonpatch.apply_patch(document, list(map(clone, steps)), in_place=True)


def _left_by_kubectl(live: Obj | None, wanted: Obj, schema: Schema) -> Any:
    """On adoption, the list entries that kubectl or Argo CD applied count as ours."""

    def entries(last: Any, now: Any, at: Schema) -> Any:
        if isinstance(last, dict) and isinstance(now, dict):
            return {key: entries(last[key], now[key], at[key]) for key in last.keys() & now.keys()}
        if isinstance(last, list) and isinstance(now, list) and at.keys is not None:
            ours = fields.by_key(now, at)
            found = fields.by_key(last, at).items()
            return {key: entries(entry, ours.get(key), at.items) for key, entry in found}
        return None

    return entries(fields.read(annotations_of(live or {}).get(labels.LAST_APPLIED)), wanted, schema)


def _keep(path: list[str], live: Any, result: Any) -> None:
    """Make `result` have at this path what `live` has, or lack what it lacks."""
    step, *rest = path
    if isinstance(result, list):
        index = int(step) if step.isdecimal() else len(result)
        if isinstance(live, list) and index < min(len(live), len(result)):
            if rest:
                _keep(rest, live[index], result[index])
            else:
                result[index] = clone(live[index])
    elif isinstance(result, dict):
        present = live.get(step) if isinstance(live, dict) else None
        if not rest:
            result.pop(step, None)
            result.update({} if present is None else clone({step: present}))
        elif step in result:
            _keep(rest, present, result[step])
        elif isinstance(present, dict):
            kept: Obj = {}
            _keep(rest, present, kept)
            result.update({step: kept} if kept else {})
