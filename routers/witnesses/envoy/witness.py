"""The `envoy` witness: every replica's own configuration, read as its control plane writes it."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Protocol, Self

from pydantic import model_validator

from plans.objects import Obj, key_of
from plans.traffic import Endpoints, Proof
from plans.workspace import Workspace
from routers.base import Router
from routers.witnesses.base import Clients, NotConfirmed, Question, Witness
from routers.witnesses.envoy import emissary, gateway, istio
from routers.witnesses.envoy.proxy import Proxy
from routers.witnesses.replicas import Replica, Replicas, ReplicaSettings

Format = Literal["istio", "ambassador", "gateway"]
_ROUTER_TYPES = {"gateway": "argoproj-labs/gatewayAPI"}


class Reader(Protocol):
    def check(self, proxy: Proxy) -> dict[str, bool]:
        """Whether the proxy has each of the Rollout's routes. NotConfirmed if one differs."""


class ControlPlane(NamedTuple):
    # The formats that it can serve. A witness speaks for the first unless its settings say.
    formats: tuple[Format, ...]
    admin_port: int
    reader: Callable[[Question], Reader]


_CONTROL_PLANES = {
    "istio": ControlPlane(("istio", "gateway"), 15000, istio.IstioReader),
    "emissary": ControlPlane(("ambassador",), 8001, emissary.EmissaryReader),
    "envoy-gateway": ControlPlane(("gateway",), 19000, gateway.GatewayReader),
}


class EnvoySettings(ReplicaSettings):
    control_plane: Literal["istio", "emissary", "envoy-gateway"]
    # These proxies carry only some of a Rollout's routes, and another witness has the rest.
    partial: bool = False
    routers: tuple[Format, ...] = ()

    @model_validator(mode="after")
    def _can_serve(self) -> Self:
        formats = _CONTROL_PLANES[self.control_plane].formats
        if not set(self.routers) <= set(formats):
            raise ValueError(f"with {self.control_plane}, `routers` takes {' and '.join(formats)}")
        return self


class Envoy(Witness[EnvoySettings]):
    type = "envoy"
    settings_model = EnvoySettings
    proof = Proof.PROGRAMMED
    # Envoy builds a dump on the thread that also applies updates, and `Replicas` lets it rest.
    interval = 0.01

    def __init__(self, settings: EnvoySettings, clients: Clients) -> None:
        super().__init__(settings, clients)
        self._plane = _CONTROL_PLANES[settings.control_plane]
        self._replicas = Replicas(settings, clients, self._plane.admin_port, loopback=True)

    def applies(self, router: Router[Any]) -> bool:
        formats = self.settings.routers or self._plane.formats[:1]
        return router.type in (_ROUTER_TYPES.get(each, each) for each in formats)

    def ping(self) -> int:
        return self._replicas.ping("/config_dump")

    def confirm(self, question: Question) -> None:
        reader = self._plane.reader(question)
        for proxy in self._proxies(question.written_at):
            found = reader.check(proxy)
            missing = [route for route, held in found.items() if not held]
            if not any(found.values()) or (missing and not self.settings.partial):
                raise NotConfirmed(f"{proxy} does not have {next(iter(missing), 'any route')}")

    def confirm_service(
        self, service: Obj, endpoints: Endpoints, objects: Workspace | None = None, *_: object
    ) -> bool:
        key, partial = key_of(service), self.settings.partial
        served = False
        for proxy in self._proxies(datetime.now(UTC)):
            if objects and self.settings.control_plane == "envoy-gateway":
                served |= gateway.confirm_service(proxy, key, endpoints, objects, partial=partial)
                continue
            served |= istio.confirm_service(proxy, key, endpoints)
            if (held := emissary.localities_of(proxy, key.namespace, key.name)) is not None:
                proxy.require_endpoints(str(key), held, endpoints)
                served = True
        return served

    def _proxies(self, since: datetime) -> Iterator[Proxy]:
        def proxy(replica: Replica) -> Proxy:
            return Proxy(str(replica), lambda path, parse: replica.get(path, since, parse))

        return map(proxy, self._replicas.ready())
