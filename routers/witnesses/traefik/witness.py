"""Asks every replica, and reads TraefikServices in the reply."""

from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any, Literal

from plans import labels
from plans.objects import SERVICE, Obj, dig, key_of
from plans.traffic import Endpoints, Proof
from plans.workspace import Workspace
from routers.base import Router
from routers.gateway import GatewayRouter
from routers.nginx import NginxRouter
from routers.traefik import TraefikRouter
from routers.witnesses.base import Clients, NotConfirmed, Question, Witness
from routers.witnesses.replicas import Replicas, ReplicaSettings
from routers.witnesses.traefik.gateway import check_gateway
from routers.witnesses.traefik.ingress import check_ingresses
from routers.witnesses.traefik.names import may_be, normalize
from routers.witnesses.traefik.precedence import check_reached, check_undiluted
from routers.witnesses.traefik.runtime import Runtime
from routers.witnesses.traefik.services import balancers, route_to


class TraefikSettings(ReplicaSettings):
    # The formats that this Traefik serves, where another proxy serves the rest.
    routers: tuple[Literal["nginx", "traefik", "gateway"], ...] = ("nginx", "traefik", "gateway")


class TraefikWitness(Witness[TraefikSettings]):
    type = "traefik"
    settings_model = TraefikSettings
    proof = Proof.PROGRAMMED
    interval = 0.01

    def __init__(self, settings: TraefikSettings, clients: Clients) -> None:
        super().__init__(settings, clients)
        self._replicas = Replicas(settings, clients, port=8080)
        self._checks = dict(_FORMATS[name] for name in settings.routers)

    def applies(self, router: Router[Any]) -> bool:
        return router.type in self._checks

    def ping(self) -> int:
        return self._replicas.ping("/api/rawdata")

    def confirm(self, question: Question) -> None:
        check = self._checks[question.router.type]
        for replica in self._replicas.ready():
            runtime = replica.get("/api/rawdata", question.written_at, Runtime)
            with replica.speaking():
                check(question, runtime)

    def confirm_service(
        self, service: Obj, endpoints: Endpoints, objects: Workspace, written_at: datetime, /
    ) -> bool:
        served, key, pods = False, key_of(service), cache(lambda: self._pods(service))
        for replica in self._replicas.ready():
            runtime = replica.get("/api/rawdata", parse=Runtime)
            held = [
                (layer, name, label)
                for layer, kind in (
                    (runtime.http, "IngressRoute"),
                    (runtime.tcp, "IngressRouteTCP"),
                )
                for name, label in balancers(layer, kind, service, endpoints, objects, pods).items()
            ]
            # Traefik leaves out a Service that has no endpoints.
            is_awaited = endpoints.needed and not held
            route = is_awaited and route_to(key, replica, runtime, self.settings.routers, objects)
            with replica.speaking():
                if route:
                    raise NotConfirmed(f"{route} is not being served")
                for layer, name, label in held:
                    layer.check_endpoints(name, label, endpoints, in_use=False)
            served = served or bool(held)
        return served

    def _pods(self, service: Obj) -> set[str]:
        """The addresses of the Service's pods of every revision."""
        selector = dig(service, "spec", "selector", default={}).items()
        terms = [f"{key}={value}" for key, value in selector if key != labels.REVISION]
        pods = self.clients.ready_pods(
            key_of(service).namespace, ",".join(terms) or labels.REVISION
        )
        return {dig(pod, "status", "podIP") for pod in pods}


def _check_traefik_service(question: Question, runtime: Runtime) -> None:
    router, layer = question.router, runtime.http
    assert isinstance(router, TraefikRouter)
    key = router.key
    wanted = router.weighted(question.written().read(key))
    # With `safeNaming`, and without.
    names = [f"{key.namespace}_{key.name}", normalize(key.namespace, key.name)]
    names = [f"{each}@kubernetescrd" for each in names]
    name = next((each for each in names if each in layer.services), names[-1])
    children = layer.children(name, may_be_unused=question.returns)
    if [weight for _, weight in children] != [each.get("weight", 1) for each in wanted.entries]:
        raise NotConfirmed(f"{key} has the weights {', '.join(str(w) for _, w in children)}")
    for backend in question.split.backends:
        entry = wanted.entry(backend.service)
        child, _ = children[wanted.entries.index(entry)]
        if not may_be(child, SERVICE.key(key.namespace, entry["name"])):
            raise NotConfirmed(f"{key} does not lead to {backend.service}")
        endpoints = question.endpoints[backend.name]
        layer.check_endpoints(child, backend.name, endpoints, in_use=backend.weight > 0)
    check_reached(question, layer, str(key), sorted(layer.reachable.get(name, ())))
    check_undiluted(question, layer, str(key), name)


_FORMATS: dict[str, tuple[str, Callable[[Question, Runtime], None]]] = {
    "nginx": (NginxRouter.type, check_ingresses),
    "traefik": (TraefikRouter.type, _check_traefik_service),
    "gateway": (GatewayRouter.type, check_gateway),
}
