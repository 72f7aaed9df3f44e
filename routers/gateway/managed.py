"""Header and mirror routes, as narrower copies of the user's rules.

A copy wins over its original by being more specific. Copies go after the user's rules, which so
keep their indexes, and their names say which Rollout they belong to.
"""

import re
from dataclasses import dataclass, field

from plans.objects import Obj, clone, dig
from plans.traffic import HeaderRoute, MirrorRoute, RequestMatch, Split
from plans.workspace import Unroutable
from routers.gateway.config import HTTP_ROUTE
from routers.gateway.defaults import fill_rule
from routers.gateway.matches import may_overlap, narrow, rank
from routers.sharing import owner_id
from routers.weighted import WeightedList

_OWNER = re.compile(r"weighbridge\.([0-9a-f]{10})\.")
_MOST_RULES = 16


def owner_of(rule: Obj) -> str:
    """The id of the Rollout that added a rule; "" for a user's."""
    found = _OWNER.match(rule.get("name") or "")
    return found[1] if found else ""


@dataclass
class ManagedRules:
    """Adds a split's routes to one HTTPRoute or GRPCRoute whose weights are already written."""

    split: Split
    # The user's rules that carry the split, each with its backends.
    bases: list[tuple[Obj, WeightedList]]
    rules: list[Obj]
    # Mirror filters put on the user's own rules, where a route matches all that the rule does.
    filters: list[Obj] = field(default_factory=list)

    def add(self) -> None:
        first = self.bases[0][1]
        copies = [copy for base in self.bases for copy in self._copies(*base)]
        order = [route.name for route in self.split.routes]
        copies.sort(key=lambda copy: order.index(copy["name"]))
        for index, copy in enumerate(copies):
            slug = "-".join(re.findall("[a-z0-9]+", copy["name"].lower()[:60]))
            copy["name"] = f"weighbridge.{owner_id(first.subject)}.{slug or 'route'}-{index}"
        self.rules += copies
        # One order, whichever of several Rollouts wrote last.
        self.rules.sort(key=owner_of)
        if len(self.rules) > _MOST_RULES:
            raise Unroutable(f"it would need {len(self.rules)} rules, and may have {_MOST_RULES}")

    @property
    def _http(self) -> bool:
        return self.bases[0][1].key.kind == HTTP_ROUTE

    def _copies(self, rule: Obj, backends: WeightedList) -> list[Obj]:
        base = clone(rule) | {"matches": rule.get("matches") or [{}]}
        # A mirror's copy may outrank a header route's, so the routes before it narrow it as well.
        sources, copies = [base], []
        for route in reversed(self.split.routes):
            target = backends.entry(self.split.backend(route.backend).service)
            if isinstance(route, HeaderRoute):
                wanted = (RequestMatch(headers=route.headers),)
                for source in sources:
                    if matches := self._narrowed(route, source, wanted):
                        refs = [target | {"weight": self.split.total}]
                        copies.append(_copy(base, route, matches, backendRefs=refs))
            elif copy := self._mirror(route, rule, base, target):
                sources.append(copy)
                copies.append(copy)
        return copies

    def _mirror(self, route: MirrorRoute, rule: Obj, base: Obj, target: Obj) -> Obj | None:
        ref = {key: target[key] for key in target if key not in ("weight", "filters")}
        settings = {"backendRef": ref, "percent": route.percentage}
        mirror = {"type": "RequestMirror", "requestMirror": settings}
        if all(any(narrow(m, each) == m for each in route.matches) for m in base["matches"]):
            rule["filters"] = [*rule.get("filters", ()), mirror]
            if mirror not in self.filters:
                self.filters.append(mirror)
            return None
        matches = self._narrowed(route, base, route.matches)
        filters = [*base.get("filters", ()), mirror]
        return _copy(base, route, matches, filters=filters) if matches else None

    def _narrowed(
        self, route: HeaderRoute | MirrorRoute, source: Obj, wanted: tuple[RequestMatch, ...]
    ) -> list[Obj]:
        matches: list[Obj] = []
        for match in source["matches"]:
            for narrower in filter(None, (narrow(match, each) for each in wanted)):
                if narrower == match:
                    raise Unroutable(f"{route.name} is no narrower than a match that it has")
                if isinstance(route, MirrorRoute) and self._http:
                    self._refuse_side_effects(route, source, match, narrower)
                if narrower not in matches:
                    matches.append(narrower)
        return matches

    def _refuse_side_effects(self, route: MirrorRoute, rule: Obj, match: Obj, new: Obj) -> None:
        """A mirror must not change where, or with what path, a request really goes."""
        rewrites = (dig(each, "urlRewrite", "path", "type") for each in rule.get("filters", ()))
        if "ReplacePrefixMatch" in rewrites and new["path"] != match["path"]:
            raise Unroutable(f"the path of {route.name} would change what a rule rewrites")
        ours = [base for base, _ in self.bases]
        for other in (each for each in self.rules if each not in ours and not owner_of(each)):
            for theirs in fill_rule(HTTP_ROUTE, clone(other))["matches"]:
                if rank(match) < rank(theirs) < rank(new) and may_overlap(theirs, new):
                    path = theirs["path"]["value"]
                    raise Unroutable(f"{route.name} would take requests from its rule for {path}")


def _copy(base: Obj, route: HeaderRoute | MirrorRoute, matches: list[Obj], **more: object) -> Obj:
    return clone(base | {"name": route.name, "matches": matches, **more})
