"""What each Rollout has added to an object that it shares with its user and other Rollouts."""

import hashlib

import orjson

from plans.objects import Obj, annotations_of
from routers.base import Subject

_PREFIX = "weighbridge.dev/added-"


def owner_id(subject: Subject) -> str:
    """Stands for a Rollout where its name would be too long."""
    return hashlib.sha256(f"{subject.namespace}/{subject.name}".encode()).hexdigest()[:10]


def read_note(obj: Obj, subject: Subject) -> Obj:
    return _parse(annotations_of(obj).get(_PREFIX + owner_id(subject), "{}"))


def all_notes(obj: Obj) -> list[Obj]:
    return [_parse(text) for key, text in annotations_of(obj).items() if key.startswith(_PREFIX)]


def write_note(obj: Obj, subject: Subject, note: Obj) -> None:
    """Replace the Rollout's note. One with only empty values is removed."""
    note = {key: value for key, value in note.items() if value}
    signed = {"rollout": f"{subject.namespace}/{subject.name}", **note}
    text = orjson.dumps(signed, option=orjson.OPT_SORT_KEYS).decode()
    set_metadata(obj, "annotations", _PREFIX + owner_id(subject), text if note else None)


def set_metadata(obj: Obj, section: str, key: str, value: str | None) -> None:
    """Set or remove a label or annotation. As on the API server, no empty map is left."""
    entries = obj["metadata"].get(section) or {}
    if value is not None:
        obj["metadata"][section] = {**entries, key: value}
    elif entries.pop(key, None) is not None and not entries:
        del obj["metadata"][section]


def _parse(text: str) -> Obj:
    # A note that was edited by hand must not stand in the way of an abort.
    try:
        note = orjson.loads(text)
    except orjson.JSONDecodeError:
        return {}
    return note if isinstance(note, dict) else {}
