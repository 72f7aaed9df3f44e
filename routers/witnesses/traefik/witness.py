"""Asks every replica, and reads TraefikServices and NGINX Ingresses in the reply."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal

from plans import labels
from plans.objects import Obj, dig, key_of
from plans.traffic import Endpoints, Proof
from routers.base import Router
from routers.gateway import GatewayRouter
from routers.nginx import NginxRouter, ports_to
from routers.traefik import TraefikRouter
from routers.witnesses.base import Clients, NotConfirmed, Question, Witness
from routers.witnesses.replicas import Replicas, ReplicaSettings
from routers.witnesses.traefik.gateway import check_gateway
from routers.witnesses.traefik.runtime import Layer, Runtime, has_term, normalize

_NGINX = "@kubernetesingressnginx"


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

    def confirm(self, question: Question) -> None:
        check = self._checks[question.router.type]
        for replica in self._replicas.ready():
            runtime = replica.get("/api/rawdata", question.written_at, Runtime)
            with replica.speaking():
                check(question, runtime)

    def confirm_service(self, service: Obj, endpoints: Endpoints, *_: object) -> bool:
        served, label = False, f"Service {key_of(service).name}"
        for replica in self._replicas.ready():
            runtime = replica.get("/api/rawdata", parse=Runtime)
            for layer in (runtime.http, runtime.tcp):
                for name in self._balancers(layer, service, endpoints):
                    served = True
                    with replica.speaking():
                        layer.check_endpoints(name, label, endpoints, in_use=False)
        return served

    def _balancers(self, layer: Layer, service: Obj, endpoints: Endpoints) -> Iterator[str]:
        """Traefik's services for a Kubernetes Service, under each provider's naming."""
        key = key_of(service)
        namespace, name = normalize(key.namespace), normalize(key.name)
        ports = dig(service, "spec", "ports", default=[])
        port = "|".join(normalize(p[f]) for p in ports for f in ("port", "name") if p.get(f))
        exact = re.compile(
            rf"{namespace}-{name}(-http)?-({port})(-grpc)?@kubernetes(crd|gateway)?"
            rf"|.+-svc-{namespace}-{name}-[0-9]+@kubernetesgateway"
        )
        with_ingress = re.compile(rf"{namespace}-.+-{name}-({port}){_NGINX}")
        for found in sorted(each for each in layer.reachable if name in each):
            if exact.fullmatch(found):
                yield found
            elif with_ingress.fullmatch(found):
                # With an Ingress's name in the middle, this may be any Service of a like name.
                held = set(layer.addresses(found))
                if held & (endpoints.ready | endpoints.cluster_ips) or held & self._pods(service):
                    yield found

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
    children = layer.children(f"{normalize(key.namespace, key.name)}@kubernetescrd")
    if [weight for _, weight in children] != [each.get("weight", 1) for each in wanted.entries]:
        raise NotConfirmed(f"{key} has the weights {', '.join(str(w) for _, w in children)}")
    for backend in question.split.backends:
        entry = wanted.entry(backend.service)
        child, _ = children[wanted.entries.index(entry)]
        if (
            child
            != f"{normalize(key.namespace, entry['name'], entry.get('port', ''))}@kubernetescrd"
        ):
            raise NotConfirmed(f"{key} does not lead to {backend.service}")
        endpoints = question.endpoints[backend.name]
        layer.check_endpoints(child, backend.name, endpoints, in_use=backend.weight > 0)


def _check_ingresses(question: Question, runtime: Runtime) -> None:
    router, split, layer = question.router, question.split, runtime.http
    assert isinstance(router, NginxRouter)
    for key in router.names():
        main, other = router.sides(key, split, question.objects)
        policy = router.policy(split, other)
        weight, total = int(policy["canary-weight"]), int(policy.get("canary-weight-total", 100))
        other_in_use = bool(weight or split.routes)
        for port in ports_to(question.objects.read(key), main.service):
            base = normalize(key.namespace, key.name, main.service, port)
            first, second, both = (f"{base}{end}{_NGINX}" for end in ("", "-canary", "-wrr"))
            if both in layer.services:
                held = dict(layer.children(both))
                if held != {first: total - weight, second: weight}:
                    shown = f"{held.get(second)} of {sum(held.values())}"
                    raise NotConfirmed(f"{key} has the canary weight {shown}")
                _check_header(str(key), policy, layer, second)
            elif first not in layer.reachable:
                raise NotConfirmed(f"{key} is not being served")
            elif other_in_use:
                # Traefik also leaves out a canary that has no endpoints.
                raise NotConfirmed(f"{key} has no canary")
            for backend, name, in_use in (
                (main, first, main.weight > 0),
                (other, second, other_in_use),
            ):
                endpoints = question.endpoints[backend.name]
                layer.check_endpoints(name, backend.name, endpoints, in_use=in_use)


def _check_header(label: str, policy: dict[str, str], layer: Layer, canary: str) -> None:
    rules = [layer.routers[name]["rule"] for name in layer.routers_to.get(canary, ())]
    header = policy.get("canary-by-header")
    if not header:
        if any(re.search(r'Header(Regexp)?\("(?!Cookie")', rule) for rule in rules):
            raise NotConfirmed(f"{label} still has a header route")
        return
    value, pattern = policy.get("canary-by-header-value"), policy.get("canary-by-header-pattern")
    term = ("HeaderRegexp", header, pattern) if pattern and not value else None
    term = term or ("Header", header, value or "always")
    if not (rules and all(has_term(rule, *term) for rule in rules)):
        raise NotConfirmed(f"{label} does not have the route for the header {header}")


_FORMATS: dict[str, tuple[str, Callable[[Question, Runtime], None]]] = {
    "nginx": (NginxRouter.type, _check_ingresses),
    "traefik": (TraefikRouter.type, _check_traefik_service),
    "gateway": (GatewayRouter.type, check_gateway),
}
