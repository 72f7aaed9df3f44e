"""One reply of `/api/rawdata`: a consistent view of all that a Traefik process is serving."""

import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from urllib.parse import urlsplit

import orjson

from plans.objects import Obj, dig
from plans.traffic import Endpoints
from routers.witnesses.base import NotConfirmed


def normalize(*parts: object) -> str:
    """A name as Traefik generates it."""
    return "-".join(re.findall("[A-Za-z0-9]+", "-".join(map(str, parts))))


def has_term(rule: str, function: str, *arguments: str) -> bool:
    """Whether a router's rule calls a matcher so. Providers differ in quotes and spacing."""
    quoted = [json.dumps(each, ensure_ascii=False) for each in arguments]
    forms = (quoted, [f"`{each}`" for each in arguments])
    return any(f"{function}({comma.join(form)})" in rule for form in forms for comma in (",", ", "))


class Layer:
    """The routers and services of HTTP, or of TCP. Every name ends in `@provider`."""

    def __init__(self, routers: dict[str, Obj], services: dict[str, Obj]) -> None:
        self.routers = routers
        self.services = services
        self._router_names = sorted(routers)

    def routers_named(self, prefix: str) -> Iterator[str]:
        names = self._router_names
        following = (names[index] for index in range(bisect_left(names, prefix), len(names)))
        return takewhile(lambda name: name.startswith(prefix), following)

    def service_of(self, router: str) -> str:
        return _qualified(self.routers[router].get("service", ""), router)

    @cached_property
    def routers_to(self) -> dict[str, list[str]]:
        """The working routers, by the service that they name."""
        found = defaultdict(list)
        for name, router in self.routers.items():
            if _works(router):
                found[self.service_of(name)].append(name)
        return dict(found)

    @cached_property
    def reachable(self) -> set[str]:
        """The services that a request can arrive at. An unused one also reads as enabled."""
        found, pending = set(), list(self.routers_to)
        while pending:
            name = pending.pop()
            if name not in found and name in self.services:
                found.add(name)
                pending += [_qualified(each, name) for each in _next_hops(self.services[name])]
        return found

    def children(self, name: str) -> list[tuple[str, int]]:
        """The names and weights in a weighted service that is serving."""
        service = self.services.get(name)
        if service is None:
            raise NotConfirmed(f"there is no service {name}")
        if not _works(service):
            raise NotConfirmed(f"{name} is disabled: {'; '.join(service.get('error', ()))}")
        if name not in self.reachable:
            raise NotConfirmed(f"no working router leads to {name}")
        children = dig(service, "weighted", "services", default=[])
        return [(_qualified(each["name"], name), each.get("weight", 1)) for each in children]

    def check_endpoints(self, name: str, label: str, wanted: Endpoints, *, in_use: bool) -> None:
        service = self.services.get(name, {})
        servers = dig(service, "loadBalancer", "servers", default=[])
        status = service.get("serverStatus", {})
        held = [server.get("url") or server["address"] for server in servers]
        up = [server for server in held if status.get(server) != "DOWN"]
        if in_use and not up:
            raise NotConfirmed(f"{label} has no endpoints")
        if fault := wanted.mismatch(_hosts(held)) or wanted.mismatch(_hosts(up)):
            raise NotConfirmed(f"{label} {fault}")

    def addresses(self, name: str) -> list[str]:
        servers = dig(self.services[name], "loadBalancer", "servers", default=[])
        return _hosts([server.get("url") or server["address"] for server in servers])


class Runtime:
    def __init__(self, reply: bytes) -> None:
        data = orjson.loads(reply)
        self.http = Layer(data.get("routers", {}), data.get("services", {}))
        self.tcp = Layer(data.get("tcpRouters", {}), data.get("tcpServices", {}))


def _works(item: Obj) -> bool:
    return item.get("status") in ("enabled", "warning")


def _qualified(name: str, parent: str) -> str:
    return name if "@" in name else f"{name}@{parent.rpartition('@')[2]}"


def _next_hops(service: Obj) -> list[str]:
    """The services that answer for this one. A mirror's copies do not."""
    groups = (dig(service, form, "services") or () for form in ("weighted", "highestRandomWeight"))
    single = (("mirroring", "service"), ("failover", "service"), ("failover", "fallback"))
    names = [each["name"] for group in groups for each in group]
    return names + [name for path in single if (name := dig(service, *path))]


def _hosts(servers: list[str]) -> list[str]:
    return [urlsplit(each if "//" in each else f"//{each}").hostname or "" for each in servers]
