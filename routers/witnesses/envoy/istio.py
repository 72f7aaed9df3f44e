"""Istio's gateways and sidecars, whose clusters are named `outbound|port|subset|host`."""

from collections import Counter
from collections.abc import Iterator

from plans.objects import Key, Obj, dig, key_of
from routers.istio.config import ports_of, sni_hosts_of
from routers.istio.router import Carried, Istio, Route, all_routes
from routers.istio.targets import Host, Target, Targets
from routers.witnesses.base import NotConfirmed, Question
from routers.witnesses.envoy.proxy import Proxy, Stream, mirrors, path_of, tally, weighted_clusters


class IstioReader:
    def __init__(self, question: Question) -> None:
        assert isinstance(question.router, Istio)
        self._question = question
        self._carried = question.router.carrying(question.split, question.objects)

    def check(self, proxy: Proxy) -> dict[str, bool]:
        found: dict[str, bool] = {}
        for carried in self._carried:
            held = [*_check_http(proxy, carried), *_check_streams(proxy, carried, self._carried)]
            for route in carried.routes:
                is_held = any(route is each for each in held)
                found[str(route)] = found.get(str(route), True) and is_held
        if any(found.values()):
            # A cluster's name does not say which revision its subset or Service selects.
            for backend, target in self._carried[0].targets.by_backend.items():
                if wanted := self._question.endpoints.get(backend):
                    proxy.require_endpoints(backend, localities_of(proxy, target) or (), wanted)
        return found


def localities_of(proxy: Proxy, target: Target) -> list[Obj] | None:
    """The endpoints of a target over all its ports; None if the proxy has no cluster for it."""
    clusters = [
        localities
        for name, localities in proxy.localities.items()
        if (place := _place(name)) and target.is_at(*place)
    ]
    return [locality for each in clusters for locality in each] if clusters else None


def _place(cluster: str) -> tuple[Host, str | None] | None:
    match cluster.split("|"):
        case ["outbound", _, subset, host]:
            return Host.parse(host, ""), subset or None
    return None


def _backend(cluster: str, targets: Targets) -> str | None:
    place = _place(cluster)
    return targets.backend_at(*place) if place else None


def _seen(action: Obj, targets: Targets) -> Counter[str]:
    return tally((_backend(name, targets), weight) for name, weight in weighted_clusters(action))


def _wanted(route: Route, targets: Targets) -> Counter[str]:
    return tally((targets.backend_of(e), e.get("weight") or 0) for e in route.body["route"])


def _is_ours(action: Obj, targets: Targets) -> bool:
    return any(_backend(name, targets) for name, _ in weighted_clusters(action))


def _comes_from(holder: Obj, key: Key) -> bool:
    source = dig(holder, "metadata", "filter_metadata", "istio", "config", default="")
    return bool(source.endswith(f"/namespaces/{key.namespace}/virtual-service/{key.name}"))


def _envoy_names(body: Obj) -> set[str]:
    marks = (match.get("name") for match in body.get("match") or [{}])
    return {body.get("name", "") + (f".{mark}" if mark else "") for mark in marks}


def _check_http(proxy: Proxy, carried: Carried) -> Iterator[Route]:
    """Yields the http routes that the proxy holds, and raises if it holds any of them wrongly."""
    key, targets = key_of(carried.obj), carried.targets
    ours = [route for route in carried.routes if route.protocol == "http"]
    bodies = dig(carried.obj, "spec", "http", default=[])
    known = {name for body in bodies if targets.backends_in(body) for name in _envoy_names(body)}
    for host in proxy.virtual_hosts if ours else ():
        held = [
            each
            for each in host.get("routes", ())
            if _comes_from(each, key) and _is_ours(each.get("route", {}), targets)
        ]
        for each in held:
            if (name := each.get("name", "")) not in known:
                raise NotConfirmed(f"{proxy} still has an earlier http route {name} of {key}")
        for group in _with_their_managed_routes(ours):
            yield from _check_group(proxy, group, held, carried)


def _with_their_managed_routes(routes: list[Route]) -> Iterator[list[Route]]:
    group = []
    for route in routes:
        group.append(route)
        if not route.managed:
            yield group
            group = []


def _check_group(
    proxy: Proxy, group: list[Route], held: list[Obj], carried: Carried
) -> list[Route]:
    """A virtual host has a route and the managed routes ahead of it, or none of them."""
    copies = [[each for each in held if _is_copy(each, route, carried)] for route in group]
    if not any(copies):
        return []
    for route, found in zip(group, copies, strict=True):
        if not found:
            raise NotConfirmed(f"{proxy} does not have {route}")
        for each in found:
            wanted = _wanted(route, carried.targets)
            proxy.require_weights(route, _seen(each["route"], carried.targets), wanted)
            if route.managed and len(mirrors(each)) != _mirror_count(route.body):
                raise NotConfirmed(f"{proxy} does not mirror as {route} says")
        # Istio leaves out whatever follows a route that takes every request.
        if any(map(_takes_everything, found)):
            break
    return group


def _is_copy(held: Obj, route: Route, carried: Carried) -> bool:
    name = held.get("name", "")
    if name not in _envoy_names(route.body):
        return False
    namesakes = [
        body
        for body in carried.obj["spec"]["http"]
        if name in _envoy_names(body) and carried.targets.backends_in(body)
    ]
    # Names are optional and may repeat. Then the paths tell the routes apart, where they differ.
    path = path_of(held["match"])
    fitting = [body for body in namesakes if path in _paths(body)]
    return any(body is route.body for body in fitting or namesakes)


def _paths(body: Obj) -> set[str]:
    tests = (match.get("uri") or {"prefix": "/"} for match in body.get("match") or [{}])
    return {value for test in tests for value in test.values()}


def _mirror_count(body: Obj) -> int:
    shares = [mirror.get("percentage") for mirror in body.get("mirrors") or ()]
    if body.get("mirror"):
        shares.append(body.get("mirrorPercentage"))
    return sum(share is None or share.get("value", 0) > 0 for share in shares)


def _takes_everything(held: Obj) -> bool:
    match = held["match"]
    any_path = match.get("prefix") == "/" or dig(match, "safe_regex", "regex") == ".*"
    return any_path and not match.keys() & {"headers", "query_parameters", "dynamic_metadata"}


def _check_streams(proxy: Proxy, carried: Carried, every: list[Carried]) -> Iterator[Route]:
    ours = [route for route in carried.routes if route.protocol != "http"]
    if not ours:
        return
    # A sidecar also has a chain for each Service, and marks those of a VirtualService.
    sidecar = any(listener.get("name") == "virtualOutbound" for listener in proxy.listeners)
    for stream in proxy.streams():
        if sidecar and not _comes_from(stream.chain, key_of(carried.obj)):
            continue
        if _is_ours(stream.action, carried.targets):
            sources = _sources(stream, [carried] if sidecar else every)
            for route in ours:
                if any(body is route.body for body in sources):
                    seen = _seen(stream.action, carried.targets)
                    proxy.require_weights(route, seen, _wanted(route, carried.targets))
                    yield route


def _sources(stream: Stream, candidates: list[Carried]) -> list[Obj]:
    """The routes that a chain may have come from. Envoy does not keep their names."""
    names = set(dig(stream.chain, "filter_chain_match", "server_names", default=[]))
    routes = [r for c in candidates for r in all_routes(c.obj) if c.targets.backends_in(r.body)]
    fitting = [r.body for r in routes if r.protocol == "tls" and sni_hosts_of(r.body) & names]
    # A tcp route has server names only where the gateway ends TLS itself.
    if not names or "transport_socket" in stream.chain:
        fitting = [route.body for route in routes if route.protocol == "tcp"]
    # A gateway may listen on its Service's target port, which no route mentions.
    port = dig(stream.listener, "address", "socket_address", "port_value")
    return [body for body in fitting if port in ports_of(body)] or fitting
