"""Plain values from a parser's events.

libyaml's own composer recurses in C and expands nothing, so it can enforce no limit. This one
also sees duplicate keys, and can note the line of every field.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from plans.api import limits
from plans.api.problems import FieldPath, Finding
from plans.manifests.syntax import scalars
from plans.objects import Obj

# A fleet's manifests repeat most of their short values, so one copy of each is kept.
_shared = lru_cache(maxsize=1024)(str)
_LONGEST_SHARED = 63


class Unreadable(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class TooLarge(Unreadable):
    """A limit was passed, so the rest of the file is not read."""


@dataclass(slots=True)
class Size:
    values: int = 0
    characters: int = 0


class _Anchor(NamedTuple):
    value: Any
    size: Size
    depth: int


class Builder:
    """Builds one document. `size` is shared by all the documents of a file."""

    def __init__(self, events: Iterator[Any], first_line: int, size: Size) -> None:
        self.findings: list[Finding] = []
        self.lines: dict[FieldPath, int] = {}
        self._events = events
        self._first_line = first_line
        self._size = size
        self._anchors: dict[str, _Anchor] = {}
        self._deepest = 0

    def build(self, event: Any) -> Any:
        self.lines[()] = self._line(event)
        return self._value(event, ())

    def _line(self, event: Any) -> int:
        return int(self._first_line + event.start_mark.line)

    def _value(self, event: Any, at: FieldPath) -> Any:
        if type(event) is AliasEvent:
            return self._alias(event, at)
        if event.anchor is None:
            return self._node(event, at)
        size, outer_depth = self._size, self._deepest
        values, characters, self._deepest = size.values, size.characters, 0
        value = self._node(event, at)
        used = Size(size.values - values, size.characters - characters)
        self._anchors[event.anchor] = _Anchor(value, used, self._deepest - len(at))
        self._deepest = max(self._deepest, outer_depth)
        return value

    def _alias(self, event: Any, at: FieldPath) -> Any:
        anchor = self._anchors.get(event.anchor)
        if anchor is None:
            raise Unreadable(
                self._line(event), f"*{event.anchor} names no earlier anchor of this document"
            )
        self._count(event, len(at) + anchor.depth, anchor.size.values, anchor.size.characters)
        return _copy(anchor.value)

    def _count(self, event: Any, depth: int, values: int, characters: int) -> None:
        size = self._size
        size.values += values
        size.characters += characters
        if depth > self._deepest:
            self._deepest = depth
            if depth > limits.NESTING:
                raise TooLarge(self._line(event), f"nested more than {limits.NESTING} levels deep")
        if len(self.lines) > limits.FIELDS_PER_DOCUMENT:
            message = f"the document has more than {limits.FIELDS_PER_DOCUMENT:,} fields"
            raise TooLarge(self._line(event), message)
        if size.values > limits.VALUES or size.characters > limits.CHARACTERS:
            raise TooLarge(
                self._line(event),
                f"with its aliases expanded, the file has more than {limits.VALUES:,} values "
                f"or {limits.CHARACTERS:,} characters",
            )

    def _node(self, event: Any, at: FieldPath) -> Any:
        if type(event) is ScalarEvent:
            self._count(event, len(at), 1, len(event.value))
            text = _shared(event.value) if len(event.value) <= _LONGEST_SHARED else event.value
            try:
                if event.tag:
                    return scalars.tagged(event.tag, text)
                return text if event.style else scalars.plain(text)
            except ValueError as error:
                raise Unreadable(self._line(event), str(error)) from None
        self._count(event, len(at), 1, 0)
        return self._mapping(at) if type(event) is MappingStartEvent else self._sequence(at)

    def _sequence(self, at: FieldPath) -> list[Any]:
        items: list[Any] = []
        while type(event := next(self._events)) is not SequenceEndEvent:
            field = (*at, len(items))
            self.lines[field] = self._line(event)
            items.append(self._value(event, field))
        return items

    def _mapping(self, at: FieldPath) -> Obj:
        mapping: Obj = {}
        written: dict[str, int] = {}
        while type(event := next(self._events)) is not MappingEndEvent:
            line = self._line(event)
            try:
                # The extra level makes keys that are themselves collections count as nesting.
                key = sys.intern(scalars.as_key(self._value(event, (*at, ""))))
            except ValueError as error:
                raise Unreadable(line, str(error)) from None
            field = (*at, key)
            self.lines[field] = line
            value = self._value(next(self._events), field)
            if key == "<<" and not getattr(event, "style", None):
                self._merge(mapping, value, written, field)
                continue
            if key in written:
                message = f"duplicate key; it is also on line {written[key]}"
                # Charts repeat labels. With one value, no reader can take it another way.
                is_same = repr(mapping.get(key)) == repr(value)
                self.findings.append(Finding(field, message, warning=is_same))
            written[key] = line
            mapping[key] = value
        return mapping

    def _merge(self, mapping: Obj, value: Any, written: dict[str, int], at: FieldPath) -> None:
        sources = value if isinstance(value, list) else [value]
        if not all(isinstance(source, dict) for source in sources):
            raise Unreadable(self.lines[at], "<< takes a mapping or a list of mappings")
        merged = {key: item for source in reversed(sources) for key, item in source.items()}
        for key, item in merged.items():
            if key in written and mapping[key] != item:
                message = "is replaced by the << below it, as in kubectl; put the << first"
                self.findings.append(Finding((*at[:-1], key), message, warning=True))
        mapping.update(merged)


def _copy(value: Any) -> Any:
    """Aliases share nothing, so that an edit to a selector cannot reach the pod's labels."""
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value
