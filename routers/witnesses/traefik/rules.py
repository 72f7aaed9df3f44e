"""A router's rule, and whether one rule takes every request of another."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

_TEXT = r'"(?:\\.|[^"\\])*"|`[^`]*`'
_TOKEN = re.compile(rf"(\w+)\(((?:\s*(?:{_TEXT})\s*,?)*)\)|&&|\|\||\S")
_MOST_ALTERNATIVES = 4096
# The names of Traefik 2.
_RENAMED = {"hostheader": "host", "headers": "header", "headersregexp": "headerregexp"}
# Traefik 2 has `{name}` and `{name:pattern}` in hosts and paths.
_VARIABLE = re.compile(r"(?<!\\[pP])\{[A-Za-z_]\w*(?::((?:[^{}]|\{[^{}]*\})*))?\}")
_WITH_A_KEY = ("header", "headerregexp", "query", "queryregexp")


class Term(NamedTuple):
    """One call of a matcher, whose name is in lower case."""

    matcher: str
    value: str
    # Of a header or a query parameter.
    key: str = ""
    negated: bool = False


# Terms that must all hold. A rule holds if one of its alternatives does.
Alternative = frozenset[Term]
_ANY_PATH, _SOME_HOST = Term("pathprefix", "/"), Term("host", "any-0.invalid")


@lru_cache(maxsize=1 << 15)
def alternatives(rule: str) -> tuple[Alternative, ...]:
    """A rule that is not understood is one opaque term, which only the same text has."""
    tokens = list(_TOKEN.finditer(rule))[::-1]
    with suppress(IndexError, ValueError, RecursionError):
        found = _sequence(tokens, "||", negated=False)
        if not tokens:
            return tuple(found)
    return (frozenset({Term("", rule)}),)


def covers(rule: str, narrower: Alternative) -> bool:
    """Whether a rule matches every request that the alternative does."""
    # Whatever the alternative says, each request has some path and some host.
    narrower |= {_ANY_PATH} if host_of(narrower) else {_ANY_PATH, _SOME_HOST}
    return any(
        all(any(_implies(given, term) for given in narrower) for term in each)
        for each in alternatives(rule)
    )


def host_of(alternative: Alternative) -> str:
    """Empty unless it is for one literal host."""
    hosts = (t.value for t in alternative if t.matcher in ("host", "hostsni") and not t.negated)
    return min((host for host in hosts if "*" not in host), default="")


def headers_of(rule: str) -> set[Term]:
    terms = (term for each in alternatives(rule) for term in each)
    return {term for term in terms if term.matcher.startswith("header") and not term.negated}


def header(name: str, value: str, *, regex: bool) -> Term:
    return Term("headerregexp" if regex else "header", value, name.lower())


def _sequence(tokens: list[re.Match[str]], operator: str, *, negated: bool) -> list[Alternative]:
    def operand() -> list[Alternative]:
        if operator == "||":
            return _sequence(tokens, "&&", negated=negated)
        return _operand(tokens, negated=negated)

    found = operand()
    while tokens and tokens[-1][0] == operator:
        tokens.pop()
        more = operand()
        is_union = (operator == "||") != negated
        found = found + more if is_union else [a | b for a in found for b in more]
        if len(found) > _MOST_ALTERNATIVES:
            raise ValueError("too many alternatives")
    return found


def _operand(tokens: list[re.Match[str]], *, negated: bool) -> list[Alternative]:
    token = tokens.pop()
    if token[0] == "!":
        return _operand(tokens, negated=not negated)
    if token[0] == "(":
        found = _sequence(tokens, "||", negated=negated)
        if tokens.pop()[0] != ")":
            raise ValueError("no closing parenthesis")
        return found
    if not token[1]:
        raise ValueError("no matcher")
    matcher = _RENAMED.get(token[1].lower(), token[1].lower())
    values = [t[1:-1] if t[0] == "`" else json.loads(t) for t in re.findall(_TEXT, token[2])]
    key = values.pop(0) if matcher in _WITH_A_KEY else ""
    key = key.lower() if matcher.startswith("header") else key
    if matcher in ("host", "hostsni"):
        values = [value.lower() for value in values]
    terms = [Term(matcher, value, key, negated) for value in values or [""]]
    return [frozenset(terms)] if negated else [frozenset({term}) for term in terms]


def _implies(given: Term, term: Term) -> bool:
    if given == term or term == Term("hostsni", "*"):
        return True
    if given.negated or term.negated or given.key != term.key:
        return False
    term = _without_variables(term)
    if term.matcher == "pathprefix":
        return given.matcher in ("path", "pathprefix") and given.value.startswith(term.value)
    if term.matcher == given.matcher == "host":
        return term.value.startswith("*") and given.value.partition(".")[2] == term.value[2:]
    if term.matcher == f"{given.matcher}regexp":
        return _finds(term.value, given.value)
    if (term.matcher, given.matcher) == ("pathregexp", "pathprefix"):
        return all(_finds(term.value, given.value + end) for end in ("", "any/Path.0"))
    return False


def _without_variables(term: Term) -> Term:
    """As Traefik 3 would have it."""
    is_path = term.matcher in ("path", "pathprefix")
    parts = _VARIABLE.split(term.value)
    if len(parts) == 1 or not (is_path or term.matcher in ("hostregexp", "hostsniregexp")):
        return term
    parts[::2] = map(re.escape, parts[::2])
    parts[1::2] = (f"(?:{each or ('[^/]+' if is_path else '[^.]+')})" for each in parts[1::2])
    pattern = f"^{''.join(parts)}{'$' * (term.matcher != 'pathprefix')}"
    return Term("pathregexp", pattern) if is_path else Term(term.matcher, f"(?i){pattern}")


def _finds(pattern: str, text: str) -> bool:
    try:
        return bool(re.search(pattern, text))
    except re.error:
        return False
