"""Names, labels and weights that fit beside what the user already has."""

import hashlib
import re
from collections.abc import Mapping

import orjson

from plans.objects import Obj, labels_of
from plans.traffic import Split
from plans.workspace import Unroutable


def digest(value: object) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:8]


def dns_label(text: str) -> str:
    """The text if it is a DNS label, else a label that resembles it and that it alone gives."""
    if re.fullmatch("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", text):
        return text
    return f"{re.sub('[^a-z0-9]+', '-', text.lower())[:54]}-{digest(text)}".lstrip("-")


def users_labels(obj: Obj) -> dict[str, str]:
    return {k: v for k, v in labels_of(obj).items() if not k.startswith("weighbridge.dev/")}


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
