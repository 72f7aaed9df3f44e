"""The values that the API server gives a route's rule where its text has none.

A rule that is rebuilt from Git loses them. Without them it would differ from the live rule on
every pass.
"""

from plans.objects import Kind, Obj
from routers.gateway.config import GRPC_ROUTE, HTTP_ROUTE

EVERY_PATH = {"type": "PathPrefix", "value": "/"}
_SERVICE = {"group": "", "kind": "Service"}


def fill_rule(kind: Kind, rule: Obj) -> Obj:
    if kind == HTTP_ROUTE:
        for match in rule.setdefault("matches", [{}]):
            _fill(match.setdefault("path", {}), EVERY_PATH)
    for match in rule.get("matches", ()):
        for term in (*match.get("headers", ()), *match.get("queryParams", ())):
            term.setdefault("type", "Exact")
        if kind == GRPC_ROUTE:
            _fill(match.get("method"), {"type": "Exact"})
    refs = rule.get("backendRefs", ())
    for ref in refs:
        _fill(ref, {**_SERVICE, "weight": 1})
    for each in (each for holder in (rule, *refs) for each in holder.get("filters", ())):
        _fill(each.get("cors"), {"maxAge": 5})
        _fill(each.get("requestRedirect"), {"statusCode": 302})
        _fill(each.get("requestMirror", {}).get("backendRef"), _SERVICE)
        _fill(each.get("requestMirror", {}).get("fraction"), {"denominator": 100})
    return rule


def _fill(target: Obj | None, defaults: Obj) -> None:
    if target is not None:
        target.update(defaults | target)
