"""The weights of HTTP, gRPC, TCP and TLS routes."""

from plans.objects import Key, Obj, dig, key_of, labels_of, selects
from plans.traffic import HeaderRoute, MirrorRoute, Split
from plans.workspace import Unroutable, Workspace
from routers.base import Feature, Router
from routers.gateway import status
from routers.gateway.config import GRPC_ROUTE, GatewayConfig
from routers.gateway.defaults import fill_rule
from routers.gateway.managed import ManagedRules, owner_of
from routers.sharing import all_notes, owner_id, read_note, set_metadata, write_note
from routers.weighted import WeightedList, arms_of

_MOST_BACKENDS = 16
_LARGEST_WEIGHT = 1_000_000
_METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH")
_TRAEFIK = "traefik.io/gateway-controller"


class GatewayRouter(Router[GatewayConfig]):
    type = "argoproj-labs/gatewayAPI"
    config_model = GatewayConfig
    features = frozenset(Feature)
    reports_status = True

    @property
    def namespace(self) -> str:
        return self.config.namespace or self.subject.namespace

    def names(self) -> list[Key]:
        keys = (kind.key(self.namespace, name) for kind, name, _ in self.config.named())
        return list(dict.fromkeys(keys))

    def routes(self, objects: Workspace) -> list[Key]:
        """The named routes, then the selected ones that have a rule for this Rollout."""
        keys = self.names()
        for kind, selector in self.config.selectors():
            wanted = selector.to_obj()
            for key in objects.select(kind, self.namespace, selector.match_labels):
                route = objects.read(key)
                if key not in keys and selects(wanted, labels_of(route)) and self.bases(key, route):
                    keys.append(key)
        return keys

    def bases(self, key: Key, route: Obj) -> list[tuple[Obj, WeightedList]]:
        """The user's rules that list both of the Rollout's Services."""
        lists = [
            (rule, WeightedList(self.subject, key, route, rule.get("backendRefs") or []))
            for rule in dig(route, "spec", "rules", default=[])
            if not owner_of(rule)
        ]
        return [(rule, backends) for rule, backends in lists if backends.is_ours]

    def is_split(self, route: Obj, rule: Obj) -> bool:
        """Whether the split decides one of a route's rules: the user's, or a managed one."""
        is_base = any(rule is base for base, _ in self.bases(key_of(route), route))
        return is_base or owner_of(rule) == owner_id(self.subject)

    def refusal(self, route: HeaderRoute | MirrorRoute) -> str | None:
        kinds = {key.kind for key in self._taking_routes()}
        if not kinds:
            return "no route takes it: use httpRoute or grpcRoute, or set useHeaderRoutes"
        if isinstance(route, HeaderRoute):
            names = [header.name.lower() for header in route.headers]
            return (
                "a Gateway rule matches each header once" if len(set(names)) < len(names) else None
            )
        for match in route.matches:
            if GRPC_ROUTE in kinds and (match.method or match.path):
                return "a mirror on a GRPCRoute matches by headers only"
            if match.method and (
                match.method.type != "exact" or match.method.value not in _METHODS
            ):
                return "a Gateway rule matches a method exactly and in capitals, such as GET"
        return None

    def write(self, split: Split, objects: Workspace) -> None:
        if split.total > _LARGEST_WEIGHT:
            raise Unroutable(f"a Gateway route's weights go up to {_LARGEST_WEIGHT}")
        keys = self.routes(objects)
        for kind, _ in self.config.selectors():
            if all(key.kind != kind for key in keys):
                raise Unroutable(f"no selected {kind.name} in {self.namespace} has {self._a_rule}")
        for key in keys:
            self._write_route(key, objects.edit(key), split)

    def read(self, objects: Workspace) -> dict[str, int] | None:
        for key in self.routes(objects):
            for _, backends in self.bases(key, objects.find(key) or {}):
                return backends.read()
        return None

    def release(self, objects: Workspace) -> None:
        for key in filter(objects.find, self.routes(objects)):
            route = objects.edit(key)
            self._remove_managed(key, route)
            for _, backends in self.bases(key, route):
                backends.release()
            self._sign(route, {})

    def unaccepted(self, split: Split, objects: Workspace) -> str | None:
        routes = map(objects.read, self.routes(objects))
        return next(filter(None, map(status.fault, routes)), None)

    def unaccepted_return(self, split: Split, objects: Workspace, corroborated: bool) -> str | None:
        routes = map(objects.read, self.routes(objects))
        faults = (status.fault_on_return(each, corroborated) for each in routes)
        return next(filter(None, faults), None)

    @property
    def _a_rule(self) -> str:
        first, second = self.subject.services.values()
        return (
            f"a rule whose backendRefs list both {first} and {second} of {self.subject.namespace}"
        )

    def _taking_routes(self) -> set[Key]:
        return {kind.key(self.namespace, name) for kind, name, on in self.config.named() if on}

    def _write_route(self, key: Key, route: Obj, split: Split) -> None:
        bases = self.bases(key, route)
        if not bases:
            raise Unroutable(f"{key} needs {self._a_rule}")
        self._remove_managed(key, route)
        for rule, backends in bases:
            fill_rule(key.kind, rule)
            backends.write(split)
            if len(backends.entries) > _MOST_BACKENDS:
                raise Unroutable(f"a rule of {key} would have over {_MOST_BACKENDS} backends")
        managed = ManagedRules(split, bases, route["spec"]["rules"])
        if split.routes and key in self._taking_routes():
            try:
                _refuse_mirror_on_traefik(route, split)
                managed.add()
            except Unroutable as error:
                raise Unroutable(f"{key} cannot take the managed routes: {error}") from None
        labelled = _in_progress(split) and not self.config.disable_in_progress_label
        label = self.config.in_progress_label_key if labelled else None
        self._sign(route, {"arms": arms_of(split), "filters": managed.filters, "label": label})

    def _remove_managed(self, key: Key, route: Obj) -> None:
        rules = dig(route, "spec", "rules", default=[])
        rules[:] = [rule for rule in rules if owner_of(rule) != owner_id(self.subject)]
        added = read_note(route, self.subject).get("filters", ())
        for rule, _ in self.bases(key, route):
            if any(each in added for each in rule.get("filters", ())):
                rule["filters"] = [each for each in rule["filters"] if each not in added]
                if not rule["filters"]:
                    del rule["filters"]

    def _sign(self, route: Obj, note: Obj) -> None:
        """Leave the note, and the in-progress label for as long as any Rollout's note wants it."""
        before = read_note(route, self.subject).get("label")
        write_note(route, self.subject, note)
        wanted = [each.get("label") for each in all_notes(route)]
        if before and before not in wanted:
            set_metadata(route, "labels", before, None)
        label = note.get("label")
        if label and (wanted.count(label) == 1 or label not in labels_of(route)):
            set_metadata(route, "labels", label, self.config.in_progress_label_value)


def _in_progress(split: Split) -> bool:
    # With pingPong, either backend may be the stable one.
    resting = [each.weight for each in split.backends if each.name in ("stable", "ping", "pong")]
    return max(resting) < split.total


def served_by_traefik(route: Obj) -> bool:
    return any(
        each.get("controllerName") == _TRAEFIK for each in dig(route, "status", "parents") or ()
    )


def _refuse_mirror_on_traefik(route: Obj, split: Split) -> None:
    if served_by_traefik(route) and any(each.type == "mirror" for each in split.routes):
        raise Unroutable("Traefik serves it, which up to 3.7 answers 500 for a rule with a mirror")
