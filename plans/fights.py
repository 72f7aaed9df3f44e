"""A fight: another manager keeps changing fields that we keep writing back."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from jsonpointer import JsonPointer, resolve_pointer

from plans.objects import Key, Obj

# The type of the condition that reports one.
CONTESTED = "Contested"
# So many repairs are drift, and are made at once.
_FREE_REPAIRS = 3
_FIRST_WAIT = 1.0
_MOST_NAMED = 3
# It is over when nothing has had to be written back for this many seconds.
PEACE = 600.0


@dataclass
class Fight:
    """Times are seconds on any one clock."""

    repairs: int = 0
    fields: set[str] = field(default_factory=set)
    manager: str = ""
    # The last repair, by how long such a repair may wait. Prompt ones do not put off the others.
    repaired_at: dict[float, float] = field(default_factory=dict)

    @property
    def is_on(self) -> bool:
        return self.repairs >= _FREE_REPAIRS

    @property
    def ends_at(self) -> float:
        return max(self.repaired_at.values()) + PEACE

    def wait(self, longest: float, now: float) -> float:
        if not self.is_on or longest not in self.repaired_at:
            return 0
        gap = min(longest, _FIRST_WAIT * 2.0 ** min(self.repairs - _FREE_REPAIRS, 20))
        return max(0, self.repaired_at[longest] + gap - now)

    def described(self, key: Key) -> str:
        named = ", ".join(sorted(self.fields)[:_MOST_NAMED])
        more = " and more" if len(self.fields) > _MOST_NAMED else ""
        return f"{key}: {self.manager or 'another manager'} keeps changing {named}{more}"


def fields_of(operations: Iterable[Obj]) -> set[str]:
    """An entry that is added or removed is a change to its list."""
    found = set()
    for each in operations:
        parent, _, last = each["path"].rpartition("/")
        found.add(parent if last.isdecimal() and each["op"] != "replace" else each["path"])
    return found


def restored(fields: set[str], wanted: Obj, written: Obj) -> set[str]:
    """Those that only go back to what we last wrote."""
    # A new entry in a list shifts the others, and takes their defaults away: that is no repair.
    changed = {
        _outermost_list(each)
        for each in fields
        if resolve_pointer(wanted, each, None) != resolve_pointer(written, each, None)
    }
    return {each for each in fields if _outermost_list(each) not in changed}


def _outermost_list(pointer: str) -> str:
    """The pointer itself, if it leads through none."""
    return "/".join(takewhile(lambda step: not step.isdecimal(), pointer.split("/")))


def manager_of(live: Obj, fields: Iterable[str], ours: str) -> str:
    """The latest to have set one of them. Nobody owns a field that was removed."""
    paths = [JsonPointer(each).parts for each in fields]
    entries = [
        (any(_owns(each.get("fieldsV1"), path) for path in paths), each.get("time", ""), each)
        for each in live["metadata"].get("managedFields", ())
        if each.get("manager") != ours and each.get("subresource") != "status"
    ]
    if not entries:
        return ""
    is_owner, _, entry = max(entries, key=lambda each: each[:2])
    return str(entry.get("manager", "")) if is_owner else f"probably {entry.get('manager')}"


def _owns(owned: Any, path: list[str]) -> bool:
    if not (owned and path):
        return owned is not None
    if f"f:{path[0]}" in owned:
        return _owns(owned[f"f:{path[0]}"], path[1:])
    entries = (entry for name, entry in owned.items() if name[:2] in ("k:", "v:"))
    return path[0].isdecimal() and any(_owns(entry, path[1:]) for entry in entries)
