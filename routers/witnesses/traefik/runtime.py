"""One reply of `/api/rawdata`: a consistent view of all that a Traefik process is serving."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from urllib.parse import urlsplit

import orjson

from plans.objects import INGRESS, Key, Obj, dig
from plans.traffic import Endpoints
from routers.witnesses.base import NotConfirmed
from routers.witnesses.traefik.rules import alternatives, host_of


class Layer:
    """The routers and services of HTTP, or of TCP. Every name ends in `@provider`."""

    def __init__(
        self, routers: dict[str, Obj], services: dict[str, Obj], middlewares: dict[str, Obj]
    ) -> None:
        self.routers = routers
        self.services = services
        self._middlewares = middlewares
        self._router_names = sorted(routers)

    @staticmethod
    def qualified(name: str, parent: str) -> str:
        return name if "@" in name else f"{name}@{parent.rpartition('@')[2]}"

    def routers_named(self, prefix: str) -> Iterator[str]:
        names = self._router_names
        following = (names[index] for index in range(bisect_left(names, prefix), len(names)))
        return takewhile(lambda name: name.startswith(prefix), following)

    def service_of(self, router: str) -> str:
        return self.qualified(self.routers[router].get("service", ""), router)

    def ingress_of(self, router: str) -> Key | None:
        """None where Traefik does not say."""
        origin = dig(self.routers[router], "observability", "metadata", "ingress", default={})
        name = origin.get("ingressName") or origin.get("name")
        return INGRESS.key(origin["namespace"], name) if name and "namespace" in origin else None

    def priority(self, router: str) -> int:
        return int(self.routers[router].get("priority") or len(self.routers[router]["rule"]))

    def entrances(self, name: str) -> set[tuple[object, ...]]:
        """Routers compete only on one entry point, for TLS or not, and under the same parent."""
        router = self.routers[name]
        starts = router.get("parentRefs") or router.get("using") or router.get("entryPoints")
        return {(each, "tls" in router) for each in starts or [""]}

    def answers_by_itself(self, router: str) -> bool:
        """As a redirect to HTTPS does, and the dashboard on its own entry point."""
        names = (
            self.qualified(each, router) for each in self.routers[router].get("middlewares", ())
        )
        by_scheme = any("redirectScheme" in self._middlewares.get(each, ()) for each in names)
        is_plain = "tls" not in self.routers[router]
        return (by_scheme and is_plain) or self.service_of(router).endswith("@internal")

    def routers_for(self, host: str) -> list[str]:
        """The working routers that name this host, or no literal one."""
        return [*(self._by_host.get(host, ()) if host else ()), *self._by_host.get("", ())]

    @cached_property
    def _by_host(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name, router in self.routers.items():
            for host in set(map(host_of, alternatives(router["rule"]))) if _works(router) else ():
                found[host].append(name)
        return dict(found)

    @cached_property
    def crd_routers(self) -> dict[str, list[str]]:
        """The working routers that come from IngressRoutes, by their rule."""
        found = defaultdict(list)
        for name, router in self.routers.items():
            if name.endswith("@kubernetescrd") and _works(router):
                found[router["rule"]].append(name)
        return dict(found)

    @cached_property
    def reachable(self) -> dict[str, set[str]]:
        """The services that a request can arrive at, each with the routers that it comes by.

        An unused one also reads as enabled.
        """
        found: dict[str, set[str]] = defaultdict(set)
        pending = [(self.service_of(name), name) for name, r in self.routers.items() if _works(r)]
        while pending:
            name, router = pending.pop()
            if name in self.services and router not in found[name]:
                found[name].add(router)
                hops = _next_hops(self.services[name])
                pending += [(self.qualified(each, name), router) for each in hops]
        return dict(found)

    @cached_property
    def balancers(self) -> list[str]:
        """The reachable services that have servers of their own."""
        return [name for name in self.reachable if "loadBalancer" in self.services[name]]

    @cached_property
    def balancers_at(self) -> dict[str, list[str]]:
        """By the address of a server."""
        found = defaultdict(list)
        for name in self.balancers:
            for address in self.addresses(name):
                found[address].append(name)
        return dict(found)

    def children(self, name: str, *, may_be_unused: bool = False) -> list[tuple[str, int]]:
        """The names and weights in a weighted service that is serving, behind any mirror."""
        service = self.services.get(name)
        if service is None:
            raise NotConfirmed(f"there is no service {name}")
        if not _works(service):
            raise NotConfirmed(f"{name} is disabled: {'; '.join(service.get('error', ()))}")
        if not (may_be_unused or name in self.reachable):
            raise NotConfirmed(f"no working router leads to {name}")
        if mirrored := dig(service, "mirroring", "service"):
            return self.children(self.qualified(mirrored, name))
        children = dig(service, "weighted", "services", default=[])
        return [(self.qualified(each["name"], name), each.get("weight", 1)) for each in children]

    def check_endpoints(self, name: str, label: str, wanted: Endpoints, *, in_use: bool) -> None:
        service = self.services.get(name, {})
        servers = dig(service, "loadBalancer", "servers", default=[])
        status = service.get("serverStatus", {})
        # A fenced server is a terminating pod, which keeps only its sticky sessions.
        held = [each.get("url") or each["address"] for each in servers if not each.get("fenced")]
        up = [server for server in held if status.get(server) != "DOWN"]
        if in_use and not up:
            raise NotConfirmed(f"{label} has no endpoints")
        if fault := wanted.mismatch(_hosts(held)) or wanted.mismatch(_hosts(up)):
            raise NotConfirmed(f"{label} {fault}")

    def addresses(self, name: str) -> list[str]:
        servers = dig(self.services.get(name), "loadBalancer", "servers", default=[])
        return _hosts([server.get("url") or server["address"] for server in servers])


class Runtime:
    def __init__(self, reply: bytes) -> None:
        data = orjson.loads(reply)
        self.http = Layer(*(data.get(part, {}) for part in ("routers", "services", "middlewares")))
        self.tcp = Layer(data.get("tcpRouters", {}), data.get("tcpServices", {}), {})

    @cached_property
    def providers(self) -> set[str]:
        """Those that have given Traefik anything."""
        return {name.rpartition("@")[2] for name in (*self.http.routers, *self.http.services)}


def _works(item: Obj) -> bool:
    return item.get("status") in ("enabled", "warning")


def _next_hops(service: Obj) -> list[str]:
    """The services that answer for this one. A mirror's copies do not."""
    groups = (dig(service, form, "services") or () for form in ("weighted", "highestRandomWeight"))
    single = (("mirroring", "service"), ("failover", "service"), ("failover", "fallback"))
    names = [each["name"] for group in groups for each in group]
    return names + [name for path in single if (name := dig(service, *path))]


def _hosts(servers: list[str]) -> list[str]:
    return [urlsplit(each if "//" in each else f"//{each}").hostname or "" for each in servers]
