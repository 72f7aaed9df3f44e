"""APISIX: weights in an ApisixRoute's rules, and an ApisixRoute of our own per header route."""

import re
from collections.abc import Iterable

from plans.model import Model
from plans.objects import Key, Kind, Obj, annotations_of, clone, dig, key_of
from plans.traffic import HeaderMatch, HeaderRoute, Split
from plans.workspace import Unroutable, Workspace
from routers.base import Feature, Router, condition_fault
from routers.sharing import (
    dns_label,
    leave_room,
    read_note,
    users_labels,
    without_room,
    write_note,
)
from routers.weighted import arms_of

APISIX_ROUTE = Kind("apisix.apache.org", "ApisixRoute")
DEFAULT_WEIGHT = 100
_CLASS_ANNOTATION = "kubernetes.io/ingress.class"


class RouteRef(Model):
    name: str
    rules: tuple[str, ...] = ()


class ApisixConfig(Model):
    route: RouteRef


class Apisix(Router[ApisixConfig]):
    type = "apisix"
    config_model = ApisixConfig
    features = frozenset(Feature) - {Feature.MIRROR_ROUTES}
    reports_status = True

    @property
    def key(self) -> Key:
        return APISIX_ROUTE.key(self.subject.namespace, self.config.route.name)

    @property
    def rule_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.config.route.rules)) or (self.config.route.name,)

    def header_key(self, route_name: str) -> Key:
        return self.key._replace(name=f"{self.subject.name}-{dns_label(route_name)}")

    def names(self) -> list[Key]:
        return [self.key]

    def claims(self) -> Iterable[str]:
        yield from (f"rule {name} of {self.key}" for name in self.rule_names)
        yield from (str(self.header_key(name)) for name in self.subject.managed_routes)

    def write(self, split: Split, objects: Workspace) -> None:
        base = objects.edit(self.key)
        self._weigh(base, split)
        for route in self._header_routes(base, split):
            objects.make(route)

    def carrying(self, split: Split, objects: Workspace) -> list[Obj]:
        """The user's ApisixRoute as it is with this split, then those of its header routes."""
        base = clone(objects.read(self.key))
        self._weigh(base, split)
        return [base, *self._header_routes(base, split)]

    def read(self, objects: Workspace) -> dict[str, int] | None:
        base = objects.find(self.key)
        if base is None:
            return None
        rule = self.rules(base)[0]
        weights = {name: _weight(entry) for name, entry in self._listed(rule).items()}
        return without_room(weights, self._reserved(rule, self._arms(base)))

    def release(self, objects: Workspace) -> None:
        if (base := objects.find(self.key)) and self._arms(base):
            base = objects.edit(self.key)
            for rule in dig(base, "spec", "http", default=[]):
                if rule["name"] in self.rule_names:
                    self._drop_arms(base, rule)
            write_note(base, self.subject, {})

    def unaccepted(self, split: Split, objects: Workspace) -> str | None:
        for key in (self.key, *(self.header_key(route.name) for route in split.routes)):
            obj = objects.find(key)
            if obj is None:
                return f"{key} does not exist"
            conditions = dig(obj, "status", "conditions", default=[])
            # The 1.x controller has another name for the condition.
            old = {condition.get("type") for condition in conditions} == {"ResourcesAvailable"}
            wanted = "ResourcesAvailable" if old else "Accepted"
            if fault := condition_fault(conditions, wanted, obj["metadata"].get("generation")):
                return f"{key} {fault}"
        return None

    def rules(self, obj: Obj) -> list[Obj]:
        rules = {rule["name"]: rule for rule in dig(obj, "spec", "http", default=[])}
        for name in self.rule_names:
            if name not in rules:
                raise Unroutable(f"{key_of(obj)} has no rule named {name} in spec.http")
        return [rules[name] for name in self.rule_names]

    def _weigh(self, base: Obj, split: Split) -> None:
        arms = [backend for backend in split.backends if backend.extra]
        for rule in self.rules(base):
            self._drop_arms(base, rule)
            entries = self._listed(rule)
            where = f"rule {rule['name']} of {self.key}"
            weights = leave_room(split, self._reserved(rule, ()), where)
            model = list(entries.values())[1]
            for arm in arms:
                # A subset's labels are those of the canary's pods, which an arm may lack.
                entries[arm.name] = clone(model) | {"serviceName": arm.service}
                entries[arm.name].pop("subset", None)
                rule["backends"].append(entries[arm.name])
            for name, entry in entries.items():
                entry["weight"] = weights[name]
        write_note(base, self.subject, {"arms": arms_of(split)})

    def _arms(self, base: Obj) -> list[str]:
        return list(read_note(base, self.subject).get("arms", ()))

    def _drop_arms(self, base: Obj, rule: Obj) -> None:
        arms = self._arms(base)
        rule["backends"] = [b for b in rule.get("backends") or () if b["serviceName"] not in arms]

    def _listed(self, rule: Obj) -> dict[str, Obj]:
        """The rule's entry for each of the two backends that the user lists."""
        entries = {}
        for name, service in self.subject.services.items():
            found = [b for b in rule.get("backends") or () if b["serviceName"] == service]
            if len(found) != 1:
                raise Unroutable(
                    f"rule {rule['name']} of {self.key} must list the Service {service} once"
                )
            entries[name] = found[0]
        return entries

    def _reserved(self, rule: Obj, arms: Iterable[str]) -> int:
        ours = {*self.subject.services.values(), *arms}
        return sum(_weight(e) for e in destinations(rule) if e.get("serviceName") not in ours)

    def _header_routes(self, base: Obj, split: Split) -> list[Obj]:
        routes = [route for route in split.routes if isinstance(route, HeaderRoute)]
        return [self._header_route(base, route) for route in routes]

    def _header_route(self, base: Obj, route: HeaderRoute) -> Obj:
        key = self.header_key(route.name)
        if key == self.key:
            raise Unroutable(f"the header route {route.name} would replace {key}; rename it")
        rules = [clone(rule) for rule in self.rules(base)]
        for rule in rules:
            rule["backends"] = [self._listed(rule)[route.backend] | {"weight": DEFAULT_WEIGHT}]
            rule.pop("upstreams", None)
            rule["priority"] = dig(rule, "priority", default=0) + 1
            own = dig(rule, "match", "exprs", default=[])
            rule.setdefault("match", {})["exprs"] = [*own, *map(_expression, route.headers)]
        # The class and labels decide which controller serves the route.
        metadata: Obj = {"name": key.name, "namespace": key.namespace}
        if labels := users_labels(base):
            metadata["labels"] = labels
        if name := annotations_of(base).get(_CLASS_ANNOTATION):
            metadata["annotations"] = {_CLASS_ANNOTATION: name}
        spec = {field: value for field, value in base["spec"].items() if field != "stream"}
        return {
            "apiVersion": base["apiVersion"],
            "kind": APISIX_ROUTE.name,
            "metadata": metadata,
            "spec": spec | {"http": rules},
        }


def destinations(rule: Obj) -> list[Obj]:
    """A rule's Services and then its ApisixUpstreams, in the order that APISIX holds them."""
    return [*(rule.get("backends") or ()), *(rule.get("upstreams") or ())]


def _weight(entry: Obj) -> int:
    return int(dig(entry, "weight", default=DEFAULT_WEIGHT))


def _expression(header: HeaderMatch) -> Obj:
    kind, value = header.matcher.type, header.matcher.value
    return {
        "subject": {"scope": "Header", "name": header.name},
        "op": "Equal" if kind == "exact" else "RegexMatch",
        "value": f"^{re.escape(value)}" if kind == "prefix" else value,
    }
