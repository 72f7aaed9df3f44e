"""AWS App Mesh: weighted targets in a VirtualRouter, and a revision in each VirtualNode."""

from collections.abc import Iterable
from contextlib import suppress

from plans import labels
from plans.model import Model
from plans.objects import Key, Kind, Obj, dig, key_of
from plans.traffic import Split
from plans.workspace import Unroutable, Workspace
from routers.base import Router

VIRTUAL_SERVICE = Kind("appmesh.k8s.aws", "VirtualService")
VIRTUAL_ROUTER = Kind("appmesh.k8s.aws", "VirtualRouter")
VIRTUAL_NODE = Kind("appmesh.k8s.aws", "VirtualNode")

_ROUTE_TYPES = ("httpRoute", "http2Route", "grpcRoute", "tcpRoute")
# A pod may belong to one VirtualNode only, so a canary node on the stable revision selects none.
_NO_PODS = {labels.REVISION: "canary-hash"}


class NodeRef(Model):
    name: str


class VirtualServiceRef(Model):
    name: str
    routes: tuple[str, ...] = ()


class NodeGroup(Model):
    canary_virtual_node_ref: NodeRef
    stable_virtual_node_ref: NodeRef


class AppMeshConfig(Model):
    virtual_service: VirtualServiceRef
    virtual_node_group: NodeGroup


class AppMeshRouter(Router[AppMeshConfig]):
    type = "appMesh"
    config_model = AppMeshConfig
    reports_status = True

    @property
    def needs_services(self) -> bool:
        return False

    @property
    def nodes(self) -> dict[str, Key]:
        """Each backend's VirtualNode."""
        group, namespace = self.config.virtual_node_group, self.subject.namespace
        return {
            "stable": VIRTUAL_NODE.key(namespace, group.stable_virtual_node_ref.name),
            "canary": VIRTUAL_NODE.key(namespace, group.canary_virtual_node_ref.name),
        }

    def names(self) -> list[Key]:
        service = VIRTUAL_SERVICE.key(self.subject.namespace, self.config.virtual_service.name)
        return [service, *self.nodes.values()]

    def claims(self) -> Iterable[str]:
        return map(str, self.nodes.values())

    def virtual_router(self, objects: Workspace) -> Key:
        key = self.names()[0]
        ref = dig(objects.read(key), "spec", "provider", "virtualRouter", "virtualRouterRef")
        if not ref:
            raise Unroutable(f"{key} has no spec.provider.virtualRouter.virtualRouterRef")
        return VIRTUAL_ROUTER.key(ref.get("namespace") or key.namespace, ref["name"])

    def targets(self, router: Obj) -> dict[str, dict[str, Obj]]:
        """The weighted targets of our routes, by route and then by backend."""
        key = key_of(router)
        routes = {route["name"]: route for route in dig(router, "spec", "routes", default=())}
        backends = {node: name for name, node in self.nodes.items()}
        found = {}
        for name in self.config.virtual_service.routes or routes:
            if name not in routes:
                raise Unroutable(f"{key} has no route {name}")
            targets = weighted_targets(routes[name])
            nodes = [_node_of(target, key.namespace) for target in targets]
            if sorted(nodes) != sorted(backends):
                wanted = " and ".join(node.name for node in backends)
                raise Unroutable(f"route {name} of {key} must have exactly the targets {wanted}")
            found[name] = {backends[node]: t for node, t in zip(nodes, targets, strict=True)}
        if not found:
            raise Unroutable(f"{key} has no routes")
        return found

    def write(self, split: Split, objects: Workspace) -> None:
        self._set_weights(split.weights, objects)
        stable, canary = split.backend("stable").selector, split.backend("canary").selector
        selectors = {"stable": stable, "canary": _NO_PODS if canary == stable else canary}
        for name, key in self.nodes.items():
            _select(objects.edit(key), selectors[name])

    def read(self, objects: Workspace) -> dict[str, int] | None:
        with suppress(Unroutable):
            first, *_ = self.targets(objects.read(self.virtual_router(objects))).values()
            return {name: target.get("weight", 0) for name, target in first.items()}
        return None

    def release(self, objects: Workspace) -> None:
        with suppress(Unroutable):
            self._set_weights({"stable": 100, "canary": 0}, objects)
        for name, selector in (("stable", {}), ("canary", _NO_PODS)):
            if objects.find(self.nodes[name]):
                _select(objects.edit(self.nodes[name]), selector)

    def unaccepted(self, split: Split, objects: Workspace) -> str | None:
        for key in (self.virtual_router(objects), *self.nodes.values()):
            obj, active = objects.read(key), f"{key.kind.name}Active"
            seen = dig(obj, "status", "observedGeneration")
            if seen is None or seen != obj["metadata"].get("generation"):
                return f"{key} has not acknowledged the latest change"
            conditions = dig(obj, "status", "conditions", default=())
            if not any(c["type"] == active and c["status"] == "True" for c in conditions):
                return f"{key} does not report {active}"
        return None

    def _set_weights(self, weights: dict[str, int], objects: Workspace) -> None:
        for targets in self.targets(objects.edit(self.virtual_router(objects))).values():
            for name, target in targets.items():
                target["weight"] = weights[name]


def weighted_targets(route: Obj) -> list[Obj]:
    """Of a route in a VirtualRouter, or of a route's spec at AWS."""
    actions = (dig(route, type, "action", "weightedTargets", default=()) for type in _ROUTE_TYPES)
    return [target for targets in actions for target in targets]


def _node_of(target: Obj, namespace: str) -> Key:
    ref = target.get("virtualNodeRef") or {}
    return VIRTUAL_NODE.key(ref.get("namespace") or namespace, ref.get("name", ""))


def _select(node: Obj, selector: dict[str, str]) -> None:
    pods = dig(node, "spec", "podSelector")
    if pods is None:
        raise Unroutable(f"{key_of(node)} has no spec.podSelector")
    ours = (labels.REVISION, labels.EXPERIMENT)
    kept = {k: v for k, v in dig(pods, "matchLabels", default={}).items() if k not in ours}
    pods["matchLabels"] = kept | selector
