"""Gateway routes in Traefik: a router and a weighted service per entry point, rule and match."""

import re
from collections import defaultdict
from dataclasses import dataclass

from plans.objects import Key, Obj, dig
from routers.gateway import GatewayRouter
from routers.gateway.config import GRPC_ROUTE, HTTP_ROUTE
from routers.gateway.managed import owner_of
from routers.weighted import WeightedList
from routers.witnesses.base import NotConfirmed, Question
from routers.witnesses.traefik.runtime import Layer, Runtime, has_term, normalize

_RULE_ROUTER = re.compile(r"(?P<listener>.+)-(?P<index>[0-9]+)-[0-9a-f]{20}@kubernetesgateway")


def check_gateway(question: Question, runtime: Runtime) -> None:
    assert isinstance(question.router, GatewayRouter)
    for key, route in question.written().edited.items():
        layer = runtime.http if key.kind in (HTTP_ROUTE, GRPC_ROUTE) else runtime.tcp
        _Route(question, layer, key, route).check()


@dataclass(frozen=True)
class _Route:
    question: Question
    layer: Layer
    key: Key
    route: Obj

    def check(self) -> None:
        listeners = self._listeners()
        if not listeners:
            raise NotConfirmed(f"{self.key} is not being served")
        rules = self.route["spec"]["rules"]
        for routers in listeners:
            if max(routers) >= len(rules):
                raise NotConfirmed(f"{self.key} still has a rule that was removed")
            # Others' rules too: when one of ours is removed, a later one takes its index.
            for index, rule in enumerate(rules):
                if owner_of(rule) or any(map(self._backend, rule.get("backendRefs") or ())):
                    self._check_rule(f"rule {index} of {self.key}", rule, routers.get(index, []))

    def _listeners(self) -> list[dict[int, list[str]]]:
        """For each Gateway and entry point, the names of the routers by rule index."""
        found: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        key = self.key
        for parent in dig(self.route, "spec", "parentRefs", default=[]):
            gateway = parent.get("namespace") or key.namespace, parent["name"]
            prefix = normalize(key.kind.name.lower(), key.namespace, key.name, "gw", *gateway, "ep")
            for name in self.layer.routers_named(f"{prefix}-"):
                if parts := _RULE_ROUTER.fullmatch(name):
                    found[parts["listener"]][int(parts["index"])].append(name)
        return list(found.values())

    def _backend(self, ref: Obj) -> str | None:
        service = WeightedList(self.question.subject, self.key, self.route, []).service_of(ref)
        backends = self.question.split.backends
        return next((each.name for each in backends if service and each.service == service), None)

    def _check_rule(self, label: str, rule: Obj, routers: list[str]) -> None:
        if not routers:
            raise NotConfirmed(f"{label} is not being served")
        for router in routers:
            service = self.layer.service_of(router)
            if service.endswith("-err-wrr@kubernetesgateway"):
                raise NotConfirmed(f"{label} answers 500, as Traefik cannot apply a filter of it")
            self._check_backends(label, rule["backendRefs"], self.layer.children(service))
        if any(each["type"] == "RequestMirror" for each in rule.get("filters", ())):
            raise NotConfirmed(f"{label} has a mirror, which Traefik does not apply")
        if owner_of(rule):
            texts = [self.layer.routers[router]["rule"] for router in routers]
            shown = [[_shows(text, match) for text in texts] for match in rule["matches"]]
            if not (all(map(any, shown)) and all(map(any, zip(*shown, strict=True)))):
                raise NotConfirmed(f"{label} matches other headers")

    def _check_backends(self, label: str, refs: list[Obj], children: list[tuple[str, int]]) -> None:
        if [weight for _, weight in children] != [ref.get("weight", 1) for ref in refs]:
            held = ", ".join(str(weight) for _, weight in children)
            raise NotConfirmed(f"{label} has the weights {held}")
        for index, (ref, (child, weight)) in enumerate(zip(refs, children, strict=True)):
            if backend := self._backend(ref):
                if not self._names(child, ref, index):
                    raise NotConfirmed(f"{label} does not lead to {ref['name']}")
                wanted = self.question.endpoints[backend]
                self.layer.check_endpoints(child, backend, wanted, in_use=weight > 0)

    def _names(self, child: str, ref: Obj, index: int) -> bool:
        name = child.rpartition("@")[0]
        service = normalize(self.question.subject.namespace, ref["name"])
        # From 3.7.6 the name is the rule's own. Before, it lacks the port if the backend failed.
        by_port = rf"{service}(-http)?(-{ref.get('port')})?(-grpc)?"
        return name.endswith(f"-svc-{service}-{index}") or bool(re.fullmatch(by_port, name))


def _shows(rule: str, match: Obj) -> bool:
    headers = match.get("headers", ())
    functions = {"Exact": "Header", "RegularExpression": "HeaderRegexp"}
    return len(re.findall(r"(?:^|&& )Header(?:Regexp)?\(", rule)) == len(headers) and all(
        has_term(rule, functions[each["type"]], each["name"], each["value"]) for each in headers
    )
