"""Narrowing a rule's matches to the requests that a managed route asks for."""

from plans.objects import Obj, clone
from plans.traffic import HeaderMatch, Matcher, RequestMatch
from plans.workspace import Unroutable
from routers.base import pattern_of
from routers.gateway.defaults import EVERY_PATH

_PATH_TYPES = {"exact": "Exact", "prefix": "PathPrefix", "regex": "RegularExpression"}


def narrow(match: Obj, wanted: RequestMatch) -> Obj | None:
    """The match for the requests that satisfy both; None if there are none."""
    both = clone(match)
    if wanted.method and both.setdefault("method", wanted.method.value) != wanted.method.value:
        return None
    if wanted.path:
        path = {"type": _PATH_TYPES[wanted.path.type], "value": wanted.path.value}
        both["path"] = _common_path(match["path"], path)
        if both["path"] is None:
            return None
    return both if all(_add_header(both, header) for header in wanted.headers) else None


def rank(match: Obj) -> tuple[int, ...]:
    """An HTTP match's precedence under the Gateway API: the highest wins."""
    path = match["path"]
    terms = (len(match.get(name, ())) for name in ("headers", "queryParams"))
    return (path["type"] == "Exact", len(path["value"]), "method" in match, *terms)


def may_overlap(one: Obj, other: Obj) -> bool:
    """False only if no request satisfies both HTTP matches."""
    if len({match["method"] for match in (one, other) if "method" in match}) > 1:
        return False
    paths = one["path"], other["path"]
    return any(path["type"] == "RegularExpression" for path in paths) or bool(_common_path(*paths))


def _common_path(one: Obj, other: Obj) -> Obj | None:
    if _contains(other, one):
        return one
    if _contains(one, other):
        return other
    if "RegularExpression" in (one["type"], other["type"]):
        raise Unroutable(f"the paths {one['value']} and {other['value']} cannot be combined")
    return None


def _contains(outer: Obj, inner: Obj) -> bool:
    if outer in (inner, EVERY_PATH):
        return True
    if outer["type"] != "PathPrefix" or inner["type"] == "RegularExpression":
        return False
    return f"{inner['value']}/".startswith(f"{outer['value'].rstrip('/')}/")


def _add_header(match: Obj, header: HeaderMatch) -> bool:
    """False if the match asks something else of the same header."""
    term = {"name": header.name, **_header_value(header.matcher)}
    headers = match.setdefault("headers", [])
    present = next((each for each in headers if each["name"].lower() == header.name.lower()), None)
    if present is None:
        headers.append(term)
        return True
    if present["type"] != "Exact" or header.matcher.type == "regex":
        raise Unroutable(f"a rule already matches the header {header.name}, which it can only once")
    value = str(present["value"])
    wanted = header.matcher.value
    return value == wanted if header.matcher.type == "exact" else value.startswith(wanted)


def _header_value(matcher: Matcher) -> Obj:
    if matcher.type == "exact":
        return {"type": "Exact", "value": matcher.value}
    return {"type": "RegularExpression", "value": pattern_of(matcher)}
