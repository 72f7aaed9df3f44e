"""ingress-nginx: the backends that each controller pod has handed to its NGINX."""

import time
from collections.abc import Callable, Hashable
from datetime import datetime
from typing import Any

import orjson

from plans.objects import Obj, dig, key_of
from plans.traffic import Backend, Endpoints, Proof
from routers.base import Router
from routers.nginx import NginxRouter, ports_to
from routers.witnesses.base import Clients, NotConfirmed, Question, Witness
from routers.witnesses.replicas import Replicas, ReplicaSettings

# Each worker process reloads the backends on a timer of one second.
WORKER_LAG = 1.1
_MATCHING = {
    "header": "canary-by-header",
    "headerValue": "canary-by-header-value",
    "headerPattern": "canary-by-header-pattern",
    "cookie": "canary-by-cookie",
}

Backends = dict[str, Obj]


class IngressNginxWitness(Witness[ReplicaSettings]):
    type = "ingress-nginx"
    settings_model = ReplicaSettings
    proof = Proof.PROGRAMMED
    interval = 0.2

    def __init__(self, settings: ReplicaSettings, clients: Clients) -> None:
        super().__init__(settings, clients)
        self._replicas = Replicas(settings, clients, port=10246, loopback=True)
        # For each Rollout or Service: what was asked, and since when each replica has shown it.
        self._shown: dict[Hashable, tuple[object, dict[str, float]]] = {}

    def applies(self, router: Router[Any]) -> bool:
        return isinstance(router, NginxRouter)

    def confirm(self, question: Question) -> None:
        def check(backends: Backends) -> bool:
            _check_split(question, backends)
            return True

        subject = question.subject
        self._ask((subject.namespace, subject.name), question.split, question.written_at, check)

    def confirm_service(self, service: Obj, endpoints: Endpoints, *_: object) -> bool:
        key = key_of(service)
        ports = dig(service, "spec", "ports", default=[])
        names = [f"{key.namespace}-{key.name}-{p.get(f)}" for p in ports for f in ("port", "name")]

        def check(backends: Backends) -> bool:
            served = [backends[name] for name in names if name in backends]
            for backend in served:
                if fault := endpoints.mismatch(_addresses(backend)):
                    raise NotConfirmed(f"Service {key.name} {fault}")
            return bool(served)

        return self._ask(key, dig(service, "spec", "selector"), None, check)

    def _ask(
        self, who: Hashable, what: object, after: datetime | None, check: Callable[[Backends], bool]
    ) -> bool:
        """Whether any replica serves it; each of those must have shown it for long enough."""
        asked, before = self._shown.pop(who, (None, {}))
        before = before if asked == what else {}
        shown = {}
        for replica in self._replicas.ready():
            backends = replica.get("/configuration/backends", after, _by_name)
            with replica.speaking():
                if check(backends):
                    shown[replica.name] = before.get(replica.name, time.monotonic())
        self._shown[who] = what, shown
        if shown and time.monotonic() < max(shown.values()) + WORKER_LAG:
            raise NotConfirmed("ingress-nginx has the change, and its workers are picking it up")
        return bool(shown)


def _by_name(reply: bytes) -> Backends:
    return {backend["name"]: backend for backend in orjson.loads(reply)}


def _addresses(backend: Obj) -> list[str]:
    return [endpoint["address"] for endpoint in backend.get("endpoints") or ()]


def _check_split(question: Question, backends: Backends) -> None:
    router, split = question.router, question.split
    assert isinstance(router, NginxRouter)
    for key in router.names():
        main, other = router.sides(key, split, question.objects)
        for port in ports_to(question.objects.read(key), main.service):
            names = [f"{key.namespace}-{side.service}-{port}" for side in (main, other)]
            if missing := [name for name in names if name not in backends]:
                raise NotConfirmed(f"there is no backend {missing[0]}")
            ours, theirs = (backends[name] for name in names)
            # Only the first alternative is ever chosen.
            if (ours.get("alternativeBackends") or [None])[0] != names[1]:
                raise NotConfirmed(f"{names[1]} is not the canary of {names[0]}")
            _check_policy(theirs.get("trafficShapingPolicy") or {}, router.policy(split, other))
            # Without endpoints the main backend answers 503, whatever its weight.
            _check_endpoints(question, main, ours, in_use=True)
            _check_endpoints(question, other, theirs, in_use=bool(other.weight or split.routes))


def _check_policy(held: Obj, wanted: dict[str, str]) -> None:
    weight, total = held.get("weight", 0), max(held.get("weightTotal", 0), 100)
    if (str(weight), str(total)) != (
        wanted["canary-weight"],
        wanted.get("canary-weight-total", "100"),
    ):
        raise NotConfirmed(f"the canary weight is {weight} of {total}")
    for field, annotation in _MATCHING.items():
        if held.get(field, "") != wanted.get(annotation, ""):
            raise NotConfirmed(f"{annotation} is {held.get(field) or 'not set'}")


def _check_endpoints(question: Question, backend: Backend, held: Obj, *, in_use: bool) -> None:
    addresses = _addresses(held)
    if in_use and not addresses:
        raise NotConfirmed(f"{backend.name} has no endpoints")
    if fault := question.endpoints[backend.name].mismatch(addresses):
        raise NotConfirmed(f"{backend.name} {fault}")
