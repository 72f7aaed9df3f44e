"""`trafficRouting.istio`, and the routes of a VirtualService that it selects."""

from typing import Self

from pydantic import model_validator

from plans.model import Model
from plans.objects import Key, Kind, Obj

VIRTUAL_SERVICE = Kind("networking.istio.io", "VirtualService")
DESTINATION_RULE = Kind("networking.istio.io", "DestinationRule")
PROTOCOLS = ("http", "tls", "tcp")


def ports_of(route: Obj) -> set[int]:
    return {match["port"] for match in route.get("match") or () if "port" in match}


def sni_hosts_of(route: Obj) -> set[str]:
    return {host for match in route.get("match") or () for host in match.get("sniHosts") or ()}


class HttpRouteRef(Model):
    name: str

    def selects(self, route: Obj) -> bool:
        return route.get("name") == self.name

    def __str__(self) -> str:
        return f"http route {self.name}"


class TcpRouteRef(Model):
    port: int | None = None

    def selects(self, route: Obj) -> bool:
        return not self.port or self.port in ports_of(route)

    def __str__(self) -> str:
        return f"tcp route on port {self.port or 'any'}"


class TlsRouteRef(TcpRouteRef):
    sni_hosts: tuple[str, ...] = ()

    def selects(self, route: Obj) -> bool:
        return super().selects(route) and set(self.sni_hosts) in (set(), sni_hosts_of(route))

    def __str__(self) -> str:
        hosts = ", ".join(sorted(self.sni_hosts)) or "any host"
        return f"tls route on port {self.port or 'any'} for {hosts}"


RouteRef = HttpRouteRef | TcpRouteRef


class VirtualServiceRef(Model):
    name: str
    routes: tuple[str, ...] = ()
    tls_routes: tuple[TlsRouteRef, ...] = ()
    tcp_routes: tuple[TcpRouteRef, ...] = ()

    def key(self, namespace: str) -> Key:
        name, dot, other = self.name.rpartition(".")
        return VIRTUAL_SERVICE.key(other, name) if dot else VIRTUAL_SERVICE.key(namespace, other)

    def selectors(self, protocol: str) -> tuple[RouteRef, ...]:
        if protocol == "http":
            return tuple(HttpRouteRef(name=name) for name in self.routes)
        return self.tls_routes if protocol == "tls" else self.tcp_routes


class DestinationRuleRef(Model):
    name: str
    canary_subset_name: str
    stable_subset_name: str
    # Every other subset and destination is left alone too, named here or not.
    additional_subset_names: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _subsets_differ(self) -> Self:
        managed = {self.stable_subset_name, self.canary_subset_name}
        if len(managed) < 2 or managed & set(self.additional_subset_names):
            raise ValueError("the stable, canary and additional subsets must all differ")
        return self


class IstioConfig(Model):
    virtual_service: VirtualServiceRef | None = None
    virtual_services: tuple[VirtualServiceRef, ...] = ()
    destination_rule: DestinationRuleRef | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if bool(self.virtual_service) == bool(self.virtual_services):
            raise ValueError("give either `virtualService` or `virtualServices`")
        return self

    @property
    def refs(self) -> tuple[VirtualServiceRef, ...]:
        return (self.virtual_service,) if self.virtual_service else self.virtual_services
