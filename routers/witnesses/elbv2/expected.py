"""What one Ingress's share of a load balancer looks like once a split is in effect."""

from collections.abc import Sequence
from typing import NamedTuple

from plans.traffic import Backend, Endpoints, HeaderRoute
from routers.alb.ingress import AlbIngress, Conditions, action_of, covers
from routers.alb.router import AlbRouter
from routers.witnesses.base import Question
from routers.witnesses.elbv2.balancer import Rule, Target

_LEAVING = ("draining", "unhealthy.draining")


class _Wanted(NamedTuple):
    label: str
    # None for the listener's default rule.
    conditions: Conditions | None
    weights: dict[str, int]
    sticky_seconds: int | None


class Expected:
    def __init__(self, router: AlbRouter, ingress: AlbIngress, question: Question) -> None:
        self._router = router
        self._ingress = ingress
        self._question = question
        splits = (*question.earlier, question.split)
        self._names = {self.resource(b): b.name for split in splits for b in split.backends}
        self._wanted = self._wanted_rules()

    def resource(self, backend: Backend) -> str:
        return self._ingress.group_tag(backend.service, self._router.config.service_port)

    @property
    def resources(self) -> list[str]:
        return list(self._names)

    @property
    def service_fault(self) -> str | None:
        """Why the controller will never program the split, where our own Services show it."""
        return next(self._router.service_faults(self._question.split, self._question.objects), None)

    @property
    def ports(self) -> set[int]:
        """The listeners that the Ingress asks for by number."""
        return {port for each in self._ingress.json("listen-ports") or () for port in each.values()}

    @property
    def has_only_http(self) -> bool:
        if listed := self._ingress.json("listen-ports"):
            return not any("https" in each for each in listed)
        return not self._ingress.annotation("certificate-arn")

    def groups(self, rules: Sequence[Rule]) -> dict[str, str]:
        """The resource of each of our target groups that these rules use, by ARN."""
        return {g.arn: g.resource for r in rules for g in r.groups if g.resource in self._names}

    def mismatch(self, rules: Sequence[Rule]) -> str | None:
        """How a listener's rules differ, judged by the rule that takes each path's requests."""
        for label, conditions, weights, sticky_seconds in self._wanted:
            taker = _taker(rules, conditions)
            seen = {group.resource: group.weight for group in taker.groups}
            # A lone target group gets every request, whatever its weight.
            if seen.keys() != weights.keys() or (len(seen) > 1 and seen != weights):
                behind = rules[rules.index(taker) + 1 : -1]
                is_shadowed = taker.conditions != conditions or not self.groups([taker])
                if is_shadowed and self.groups([r for r in behind if r.conditions == conditions]):
                    return f"has a rule ahead of ours that sends {label} to {self._describe(taker)}"
                return f"sends {label} to {self._describe(taker)}"
            if len(seen) > 1 and taker.sticky_seconds != sticky_seconds:
                return f"does not have the intended stickiness for {label} yet"
        if any(map(self._is_leftover, rules)):
            return "still has a header route that was removed"
        return None

    def is_redirected(self, rules: Sequence[Rule]) -> bool:
        return all(_taker(rules, wanted.conditions).redirects for wanted in self._wanted)

    def needing_targets(self) -> list[Backend]:
        """The backends whose health matters. Traffic may always leave one that is failing."""

        def is_left(now: Backend) -> bool:
            before = [
                next((b for b in split.backends if b.name == now.name), None)
                for split in self._question.earlier
            ]
            weights = [b.weight for b in before if b and b.revision == now.revision]
            if not before or len(weights) < len(before) or self._is_routed_to(now):
                return False
            return now.weight == 0 or min(weights) >= now.weight < max(weights)

        backends = self._question.split.backends
        return self._only_repointed() or [each for each in backends if not is_left(each)]

    def target_mismatch(self, backend: Backend, targets: Sequence[Target]) -> str | None:
        idle = backend.weight == 0 and not self._is_routed_to(backend)
        return target_mismatch(targets, self._question.endpoints[backend.name], idle)

    def _only_repointed(self) -> list[Backend]:
        """Those with another revision, if the split has no other news. Each costs an AWS call."""
        split, earlier = self._question.split, self._question.earlier
        if any((each.weights, each.routes) != (split.weights, split.routes) for each in earlier):
            return []
        return [now for now in split.backends if any(now not in s.backends for s in earlier)]

    def _is_routed_to(self, backend: Backend) -> bool:
        return any(route.backend == backend.name for route in self._question.split.routes)

    def _wanted_rules(self) -> list[_Wanted]:
        router, split = self._router, self._question.split
        weights = {self.resource(backend): backend.weight for backend in split.backends}
        routes = {route.name: route for route in split.routes if isinstance(route, HeaderRoute)}
        wanted = []
        for rule, path in self._ingress.paths():
            action = action_of(path.get("backend"))
            if action == router.root:
                label = rule.get("host", "") + (path.get("path") or "/")
                conditions = self._ingress.conditions(rule, path)
                wanted.append(_Wanted(label, conditions, weights, router.sticky_seconds))
            elif action in routes:
                only = {self.resource(split.backend(routes[action].backend)): 100}
                conditions = self._ingress.conditions(rule, path)
                wanted.append(_Wanted(f"header route {action}", conditions, only, None))
        if self._ingress.default_action == router.root:
            wanted.append(_Wanted("unmatched requests", None, weights, router.sticky_seconds))
        return wanted

    def _is_leftover(self, rule: Rule) -> bool:
        """Whether it picks one of our groups by a header, for no path that the Ingress has."""
        return (
            any(group.resource in self._names for group in rule.groups)
            and any(term.field == "http-header" for term in rule.conditions)
            and all(self._ingress.conditions(*p) != rule.conditions for p in self._ingress.paths())
        )

    def _describe(self, rule: Rule) -> str:
        if not rule.groups:
            return "a redirect" if rule.redirects else f"a fixed {rule.status} response"
        shares = sorted(
            (self._names.get(g.resource) or g.resource or "others", g.weight) for g in rule.groups
        )
        if len(shares) == 1:
            return f"{shares[0][0]} alone"
        return ", ".join(f"{name} {weight}" for name, weight in shares)


def target_mismatch(targets: Sequence[Target], endpoints: Endpoints, idle: bool) -> str | None:
    # A group that gets no traffic need not be health-checked, and then reports NotInUse.
    excused = {"Target.HealthCheckDisabled", *(["Target.NotInUse"] if idle else [])}
    # With no healthy target an ALB uses them all, so an unhealthy stranger counts too.
    registered = [t.id for t in targets if t.state not in _LEAVING]
    healthy = [t.id for t in targets if t.state == "healthy" or t.reason in excused]
    unfit = (t for t in targets if t.id in registered and t.id not in healthy)
    reasons = ", ".join(sorted({target.reason or target.state for target in unfit}))
    because = f" ({reasons})" if reasons else ""
    if endpoints.needed and not targets:
        return "has no targets: see the events on its TargetGroupBinding"
    if any(target.id.startswith("i-") for target in targets):
        # Nodes, where kube-proxy picks the pod from the Service's EndpointSlices.
        return f"has no healthy node{because}" if endpoints.needed and not healthy else None
    if reason := endpoints.mismatch(registered):
        return reason
    if endpoints.mismatch(healthy):
        return f"does not have enough healthy targets{because}"
    return None


def _taker(rules: Sequence[Rule], conditions: Conditions | None) -> Rule:
    covering = (r for r in rules if conditions is not None and covers(r.conditions, conditions))
    return next(covering, rules[-1])
