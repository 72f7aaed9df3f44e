"""Evaluating a parsed condition, within a budget of work."""

import inspect
import math
import operator
import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from plans.analysis.conditions.functions import (
    FUNCTIONS,
    METHODS,
    PREDICATES,
    UNKNOWN,
    Series,
    every,
    expect,
    is_empty,
    is_missing,
    negate,
    some,
    type_name,
)
from plans.analysis.conditions.syntax import CONSTANTS, ConditionError, Node, parse
from plans.analysis.text import matches

# A node costs this much, and an element or a character that it yields costs one.
_NODE_COST = 20
MAX_WORK = 3_000_000


def evaluate(text: str, result: Any, now: datetime) -> Any:
    """The value of an expression, UNKNOWN if it rests on missing data, or a ConditionError."""
    return _Evaluation(result, now).value(parse(text))


def holds(text: str, result: Any, now: datetime) -> bool | None:
    """Whether a condition is true; None if the data that would settle it is missing."""
    value = evaluate(text, result, now)
    if is_missing(value):
        return None
    if not isinstance(value, bool):
        raise ConditionError.at(parse(text), f"a {type_name(value)} is not true or false")
    return value


def _divide(left: float, right: float) -> float:
    return left / right if right else left * math.inf


def _contains(container: Any, item: Any) -> Any:
    if is_empty(container):
        return UNKNOWN
    if isinstance(expect(container, "list", "map"), dict):
        return expect(item, "string") in container
    return item in container


_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "contains": operator.contains,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "matches": lambda text, pattern: matches(pattern, text),
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": math.fmod,
    "**": math.pow,
    "^": math.pow,
}
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", '"': '"', "'": "'"}


class _Evaluation:
    """Has one method for each rule of the grammar."""

    def __init__(self, result: Any, now: datetime) -> None:
        self._result = Series(result) if isinstance(result, list) else result
        self._now = now
        self._elements: list[Any] = []
        self._work = 0

    def value(self, node: Node) -> Any:
        try:
            value = getattr(self, f"_{node.data}")(*node.children)
        except (ValueError, ArithmeticError) as error:
            raise ConditionError.at(node, str(error)) from None
        self._work += _NODE_COST + (len(value) if isinstance(value, str | list | dict) else 0)
        if self._work > MAX_WORK:
            raise ConditionError.at(node, "the condition needs too much work")
        return value

    def _truth(self, node: Node) -> Any:
        value = self.value(node)
        return UNKNOWN if is_missing(value) else expect(value, "boolean")

    def _number(self, token: str) -> float:
        # Floats throughout, as in JSON: they cannot be made to grow without bound.
        return float(token)

    def _string(self, token: str) -> str:
        if token.startswith("`"):
            return token[1:-1]
        return re.sub(r"\\(.)", lambda match: _ESCAPED.get(match[1], match[0]), token[1:-1])

    def _name(self, name: str) -> Any:
        return self._result if name == "result" else CONSTANTS[name]

    def _array(self, *items: Node) -> list[Any]:
        return [self.value(item) for item in items]

    def _element(self) -> Any:
        return self._elements[-1]

    def _element_member(self, name: str) -> Any:
        return _item(self._element(), str(name))

    def _member(self, owner: Node, name: str) -> Any:
        return _item(self.value(owner), str(name))

    def _index(self, owner: Node, key: Node) -> Any:
        return _item(self.value(owner), self.value(key))

    def _slice(self, owner: Node, *ends: Node | None) -> Any:
        values = self.value(owner)
        bounds = [None if end is None else self.value(end) for end in ends]
        if is_missing(values) or UNKNOWN in bounds:
            return UNKNOWN
        span = slice(*(None if end is None else int(expect(end, "number")) for end in bounds))
        return type(values)(expect(values, "list", "string")[span])

    def _ternary(self, test: Node, then: Node, otherwise: Node) -> Any:
        truth = self._truth(test)
        return UNKNOWN if truth is UNKNOWN else self.value(then if truth else otherwise)

    def _or_(self, left: Node, right: Node) -> Any:
        first = self._truth(left)
        return first is True or some([first, self._truth(right)])

    def _and_(self, left: Node, right: Node) -> Any:
        first = self._truth(left)
        return first is not False and every([first, self._truth(right)])

    def _not_(self, operand: Node) -> Any:
        return negate(self._truth(operand))

    def _negative(self, operand: Node) -> Any:
        value = self.value(operand)
        return UNKNOWN if is_missing(value) else -expect(value, "number", "duration")

    def _coalesce(self, left: Node, right: Node) -> Any:
        return FUNCTIONS["default"](self.value(left), self.value(right))

    def _compare_not(self, left: Node, sign: Node, right: Node) -> Any:
        return negate(self._compare(left, sign, right))

    def _compare(self, left: Node, sign: Node, right: Node) -> Any:
        symbol = str(next(sign.scan_values(bool)))
        a, b = self.value(left), self.value(right)
        if symbol in ("==", "!=") and ["nil"] in (left.children, right.children):
            return UNKNOWN if UNKNOWN in (a, b) else (a is b) == (symbol == "==")
        if is_missing(a) or is_missing(b):
            return UNKNOWN
        if symbol == "in":
            return _contains(b, a)
        if symbol in _TEXT_TESTS:
            return _TEXT_TESTS[symbol](expect(a, "string"), expect(b, "string"))
        if symbol in _ORDERINGS:
            expect(a, "number", "string", "time", "duration")
            return _ORDERINGS[symbol](a, expect(b, type_name(a)))
        # `result != 0` on a list of one would hold whatever was measured.
        if isinstance(a, list) != isinstance(b, list):
            raise ValueError("a list is compared with a single value; pick one, as in result[0]")
        return (type_name(a) == type_name(b) and a == b) == (symbol == "==")

    def _arithmetic(self, left: Node, sign: Node, right: Node) -> Any:
        symbol, a, b = str(sign.children[0]), self.value(left), self.value(right)
        if is_missing(a) or is_missing(b):
            return UNKNOWN
        match type_name(a), symbol, type_name(b):
            case "number", _, "number":
                return _ARITHMETIC[symbol](float(a), float(b))
            case (
                ("string", "+", "string")
                | ("time" | "duration", "+" | "-", "duration")
                | ("time", "-", "time")
            ):
                return _ARITHMETIC[symbol](a, b)
        raise ValueError(f"{symbol} does not apply to a {type_name(a)} and a {type_name(b)}")

    def _method(self, owner: Node, name: str, *arguments: Node) -> Any:
        return _apply(name, METHODS[name], self._array(owner, *arguments))

    def _call(self, name: str, *arguments: Node) -> Any:
        if name not in PREDICATES:
            clock = [self._now] if name == "now" else []
            return _apply(name, FUNCTIONS[name], [*clock, *self._array(*arguments)])
        if len(arguments) != 2:
            raise ValueError(f"{name} takes a list and a predicate")
        values = self.value(arguments[0])
        if is_empty(values):
            return UNKNOWN
        answers = []
        for element in expect(values, "list"):
            self._elements.append(element)
            answers.append((self.value if name == "map" else self._truth)(arguments[1]))
            self._elements.pop()
        return PREDICATES[name](values, answers)


def _apply(name: str, function: Callable[..., Any], arguments: list[Any]) -> Any:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        raise ValueError(f"{name} is given the wrong number of arguments") from None
    return function(*arguments)


def _item(owner: Any, key: Any) -> Any:
    if is_empty(owner) or is_missing(key):
        return UNKNOWN
    if isinstance(owner, dict):
        return owner.get(expect(key, "string"))
    expect(owner, "map" if isinstance(key, str) else "list")
    index = int(expect(key, "number"))
    return owner[index] if -len(owner) <= index < len(owner) else UNKNOWN
