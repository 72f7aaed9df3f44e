"""The values of the condition language, and the functions that conditions may call.

Missing data is a value of its own, UNKNOWN, which spreads through whatever uses it. Only an
explicit test, such as `len(result) == 0` or `isNaN(result[0])`, turns it back into an answer.
"""

import math
import statistics
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from plans.model import parse_duration

UNKNOWN: Any = object()


class Series(list[Any]):
    """A list of measured values. Unlike another list, it is missing data when it is empty."""


def is_missing(value: Any) -> bool:
    return value is UNKNOWN or value is None or (isinstance(value, float) and math.isnan(value))


def is_empty(value: Any) -> bool:
    return is_missing(value) or (isinstance(value, Series) and not value)


def type_name(value: Any) -> str:
    """Integers and floats are one type here, as they are in JSON."""
    names = {bool: "boolean", int: "number", float: "number", str: "string", list: "list"}
    names |= {Series: "list", dict: "map", datetime: "time", timedelta: "duration"}
    return names.get(type(value), "nil")


def expect(value: Any, *types: str) -> Any:
    if type_name(value) not in types:
        raise ValueError(f"expected a {' or a '.join(types)} but found a {type_name(value)}")
    return value


def _float(value: Any) -> float:
    try:
        return float(expect(value, "number", "string"))
    except ValueError:
        raise ValueError(f"this {type_name(value)} is not a number") from None


def _duration(text: Any) -> timedelta:
    sign = -1 if expect(text, "string").startswith("-") else 1
    return timedelta(seconds=sign * parse_duration(text.removeprefix("-")))


def _date(text: Any) -> datetime:
    moment = datetime.fromisoformat(expect(text, "string"))
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _string(value: Any) -> str:
    if isinstance(expect(value, "string", "number", "boolean"), str):
        return str(value)
    return str(value).lower().removesuffix(".0")


def _round(value: Any) -> float:
    return math.copysign(math.floor(abs(expect(value, "number")) + 0.5), value)


def _known(function: Callable[[Any], Any], *types: str) -> Callable[[Any], Any]:
    def call(value: Any) -> Any:
        if is_missing(value):
            return UNKNOWN
        return function(expect(value, *types) if types else value)

    return call


def _aggregate(function: Callable[[list[Any]], Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        values = [v for each in arguments for v in (each if isinstance(each, list) else [each])]
        if any(map(is_empty, [*arguments, *values])) or (not values and function is not sum):
            return UNKNOWN
        return function([expect(value, "number") for value in values])

    return call


def _test(function: Callable[[float], bool]) -> Callable[[Any], Any]:
    return lambda v: UNKNOWN if v is None or v is UNKNOWN else function(expect(v, "number"))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "len": _known(len, "list", "map", "string"),
    "abs": _known(abs, "number"),
    "ceil": _known(math.ceil, "number"),
    "floor": _known(math.floor, "number"),
    "round": _known(_round),
    "float": _known(_float),
    "asFloat": _known(_float),
    "int": _known(lambda value: int(_float(value))),
    "asInt": _known(lambda value: int(_float(value))),
    "string": _known(_string),
    "lower": _known(str.lower, "string"),
    "upper": _known(str.upper, "string"),
    "trim": _known(str.strip, "string"),
    "first": _known(lambda values: values[0] if values else None, "list"),
    "last": _known(lambda values: values[-1] if values else None, "list"),
    "keys": _known(list, "map"),
    "values": _known(lambda mapping: list(mapping.values()), "map"),
    "duration": _known(_duration),
    "date": _known(_date),
    "min": _aggregate(min),
    "max": _aggregate(max),
    "sum": _aggregate(sum),
    "mean": _aggregate(statistics.fmean),
    "median": _aggregate(statistics.median),
    "isNaN": _test(math.isnan),
    "isInf": _test(math.isinf),
    "isNil": lambda value: UNKNOWN if value is UNKNOWN else value is None,
    "default": lambda value, otherwise: otherwise if value is None or value is UNKNOWN else value,
    # The evaluator passes the time in.
    "now": lambda now: now,
}
METHODS: dict[str, Callable[..., Any]] = {
    "Add": lambda moment, span: expect(moment, "time") + expect(span, "duration"),
    "Unix": lambda moment: int(expect(moment, "time").timestamp()),
    "Seconds": lambda span: expect(span, "duration").total_seconds(),
}


def every(truths: list[Any]) -> Any:
    return False if False in truths else UNKNOWN if UNKNOWN in truths else True


def some(truths: list[Any]) -> Any:
    return True if True in truths else UNKNOWN if UNKNOWN in truths else False


def negate(truth: Any) -> Any:
    return UNKNOWN if truth is UNKNOWN else not truth


def _count(truths: list[Any]) -> Any:
    return UNKNOWN if UNKNOWN in truths else truths.count(True)


def _filter(values: list[Any], truths: list[Any]) -> Any:
    if UNKNOWN in truths:
        return UNKNOWN
    # Dropping the NaNs from a series that held nothing else leaves missing data.
    kind = Series if values and all(map(is_missing, values)) else list
    return kind(value for value, truth in zip(values, truths, strict=True) if truth)


# Each is given a list, and what the predicate made of each element.
PREDICATES: dict[str, Callable[[list[Any], list[Any]], Any]] = {
    "all": lambda _, truths: every(truths),
    "any": lambda _, truths: some(truths),
    "none": lambda _, truths: negate(some(truths)),
    "one": lambda _, truths: UNKNOWN if UNKNOWN in truths else _count(truths) == 1,
    "count": lambda _, truths: _count(truths),
    "filter": _filter,
    "map": lambda _, mapped: mapped,
}
