"""Living beside what users and other Rollouts keep in the same routes."""

import hashlib
import re
from collections.abc import Iterable, Mapping

import orjson

from plans.objects import Obj, annotations_of, labels_of
from plans.traffic import Split
from plans.workspace import Unroutable
from routers.base import Subject


def digest(value: object) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:8]


def dns_label(text: str) -> str:
    """The text if it is a DNS label, else a label that resembles it and that it alone gives."""
    if re.fullmatch("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", text):
        return text
    return f"{re.sub('[^a-z0-9]+', '-', text.lower())[:54]}-{digest(text)}".lstrip("-")


def users_labels(obj: Obj) -> dict[str, str]:
    return {k: v for k, v in labels_of(obj).items() if not k.startswith("weighbridge.dev/")}


def recorded_arms(obj: Obj, subject: Subject) -> list[str]:
    """The Services that this Rollout added to the object's routes, which look like any other."""
    return annotations_of(obj).get(_arms_annotation(subject), "").split()


def record_arms(obj: Obj, subject: Subject, services: Iterable[str]) -> None:
    key, annotations = _arms_annotation(subject), annotations_of(obj)
    if value := " ".join(services):
        obj["metadata"]["annotations"] = annotations | {key: value}
    elif annotations.pop(key, None) and not annotations:
        del obj["metadata"]["annotations"]


def _arms_annotation(subject: Subject) -> str:
    return f"weighbridge.dev/arms-{digest([subject.namespace, subject.name])}"


def leave_room(split: Split, reserved: int, where: str) -> dict[str, int]:
    """The weights to write in a route that gives `reserved` to the user's own destinations.

    Stable pays for them, and the others only once it has nothing left. Ping and pong take turns
    at being stable, so they pay in proportion.
    """
    if reserved >= split.total:
        raise Unroutable(
            f"{where} gives its other destinations a weight of {reserved}, "
            f"which leaves nothing of {split.total} to split"
        )
    weights, room = split.weights, split.total - reserved
    if "stable" not in weights:
        return {name: -(-weight * room // split.total) for name, weight in weights.items()}
    for name, weight in weights.items():
        weights[name] = max(weight - reserved, 0)
        reserved -= weight - weights[name]
    return weights


def without_room(weights: Mapping[str, int], reserved: int) -> dict[str, int]:
    """The nearest split that `leave_room` turns into these weights."""
    if "stable" in weights:
        return {**weights, "stable": weights["stable"] + reserved}
    room = sum(weights.values()) or 1
    return {name: round(weight * (room + reserved) / room) for name, weight in weights.items()}
