"""ingress-nginx: the backends that each controller pod has handed to its NGINX."""

import time
from collections.abc import Callable, Hashable
from datetime import datetime
from typing import Any

import orjson

from plans.model import Duration
from plans.objects import Key, Obj, dig, key_of
from plans.traffic import Backend, Endpoints, Proof
from plans.workspace import Workspace
from routers.base import Router
from routers.nginx import NginxRouter
from routers.nginx.headers import header_doubts
from routers.nginx.ingress import ports_to
from routers.witnesses.base import Clients, NotConfirmed, Question, Witness
from routers.witnesses.replicas import Replicas, ReplicaSettings
from routers.witnesses.routes import ingress_to

# Each worker process reloads the backends on a timer of one second.
WORKER_LAG = 1.1
_MATCHING = {
    "header": "canary-by-header",
    "headerValue": "canary-by-header-value",
    "headerPattern": "canary-by-header-pattern",
    "cookie": "canary-by-cookie",
}

Backends = dict[str, Obj]


class IngressNginxSettings(ReplicaSettings):
    # An Ingress of these classes must be served before its Service counts as confirmed.
    ingress_classes: tuple[str, ...] = ("nginx",)
    # The controller's `upstream-keepalive-timeout`.
    upstream_keepalive_timeout: Duration = 60.0


class IngressNginxWitness(Witness[IngressNginxSettings]):
    type = "ingress-nginx"
    settings_model = IngressNginxSettings
    proof = Proof.PROGRAMMED
    interval = 0.05

    def __init__(self, settings: IngressNginxSettings, clients: Clients) -> None:
        super().__init__(settings, clients)
        self._replicas = Replicas(settings, clients, port=10246, loopback=True)
        # For each Rollout or Service: what was asked, and since when each replica has shown it.
        self._shown: dict[Hashable, tuple[object, dict[str, float]]] = {}
        # For each Service that is dialled by its cluster IP: since when it has had no traffic.
        self._idle_since: dict[tuple[str, str | None], float] = {}

    def applies(self, router: Router[Any]) -> bool:
        return isinstance(router, NginxRouter)

    def ping(self) -> int:
        return self._replicas.ping("/configuration/backends")

    def confirm(self, question: Question) -> None:
        by_cluster_ip: set[Backend] = set()

        def check(backends: Backends) -> bool:
            for backend, held in _check_split(question, backends):
                if question.endpoints[backend.name].cluster_ips.intersection(_addresses(held)):
                    by_cluster_ip.add(backend)
            return True

        subject, split = question.subject, question.split
        busy = {
            b for b in split.backends if b.weight or b.name in (r.backend for r in split.routes)
        }
        for backend in busy:
            self._idle_since.pop((subject.namespace, backend.service), None)
        self._ask((subject.namespace, subject.name), split, question.written_at, check)
        self._await_closed_connections(question, by_cluster_ip - busy)

    def confirm_service(
        self, service: Obj, endpoints: Endpoints, objects: Workspace, written_at: datetime, /
    ) -> bool:
        key = key_of(service)
        ports = dig(service, "spec", "ports", default=[])
        names = [f"{key.namespace}-{key.name}-{p.get(f)}" for p in ports for f in ("port", "name")]

        def check(backends: Backends) -> bool:
            served = [_addresses(backends[name]) for name in names if name in backends]
            if not served and (route := ingress_to(key, self.settings.ingress_classes, objects)):
                raise NotConfirmed(f"{route} is not being served")
            for addresses in served:
                if fault := endpoints.mismatch(addresses):
                    raise NotConfirmed(f"Service {key.name} {fault}")
            # A cluster IP says nothing of the pods that its open connections lead to.
            return any(endpoints.cluster_ips.isdisjoint(addresses) for addresses in served)

        return self._ask(key, dig(service, "spec", "selector"), None, check)

    def _await_closed_connections(self, question: Question, idle: set[Backend]) -> None:
        """An open connection to a cluster IP stays with its pod, until it has idled for long."""
        split, now, waiting = question.split, time.monotonic(), []
        former = {b.name: b.revision for each in question.earlier[:1] for b in each.backends}
        for backend in idle:
            service = question.subject.namespace, backend.service
            seconds = now - self._idle_since.setdefault(service, now)
            has_moved = former.get(backend.name, backend.revision) != backend.revision
            # Any other only follows the stable revision, and moves again before it gets traffic.
            is_next = backend.name == "stable" or not split.weight_of(backend.revision)
            if has_moved and is_next and seconds < self.settings.upstream_keepalive_timeout:
                waiting.append(str(backend.service))
        if waiting:
            raise NotConfirmed(
                f"with service-upstream, open connections to {min(waiting)} may lead to its former "
                f"pods until they have been idle for {self.settings.upstream_keepalive_timeout:g}s"
            )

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


def _check_split(question: Question, backends: Backends) -> list[tuple[Backend, Obj]]:
    """Each of the split's backends with what the controller holds for it."""
    router, split, found = question.router, question.split, []
    assert isinstance(router, NginxRouter)
    for key in router.names():
        main, other = router.sides(key, split, question.objects)
        policy, in_use = router.policy(split, other), bool(other.weight or split.routes)
        for port in ports_to(question.objects.read(key), main.service):
            names = [f"{key.namespace}-{side.service}-{port}" for side in (main, other)]
            if missing := [name for name in names if name not in backends]:
                raise NotConfirmed(f"there is no backend {missing[0]}")
            ours, theirs = (backends[name] for name in names)
            if question.diverts:
                _check_rivals(key, ours, theirs, backends)
            # Only the first alternative is ever chosen.
            first = (ours.get("alternativeBackends") or [None])[0]
            if first != names[1] and (first or in_use):
                instead = f"; {first} is" if first else ""
                raise NotConfirmed(f"{names[1]} is not the canary of {names[0]}{instead}")
            if in_use:
                _check_weight_is_read(other, ours, theirs)
            if theirs.get("noServer"):
                _check_policy(theirs.get("trafficShapingPolicy") or {}, policy)
            # Without endpoints the main backend answers 503, whatever its weight.
            _check_endpoints(question, main, ours, in_use=True)
            _check_endpoints(question, other, theirs, in_use=in_use)
            found += [(main, ours), (other, theirs)]
    return found


def _check_rivals(ingress: Key, ours: Obj, canary: Obj, backends: Backends) -> None:
    """Our canary is attached to whichever backend has won each of its paths."""
    for name, backend in backends.items():
        has_canary = canary["name"] in (backend.get("alternativeBackends") or ())
        # The same Service may be named once by a port's number, and once by its name.
        if has_canary and backend.get("service") != ours.get("service"):
            raise NotConfirmed(f"an older Ingress sends a path of {ingress} to {name}")


def _check_weight_is_read(other: Backend, ours: Obj, canary: Obj) -> None:
    if not canary.get("noServer"):
        raise NotConfirmed(
            f"an older Ingress leads to {other.service}, so ours has no weight; "
            "give that Ingress another Service"
        )
    for backend in (ours, canary):
        hashing = backend.get("upstreamHashByConfig") or {}
        by_subset = hashing.get("upstream-hash-by") and hashing.get("upstream-hash-by-subset")
        if by_subset and dig(backend, "sessionAffinityConfig", "name") != "cookie":
            raise NotConfirmed(
                f"{backend['name']} has upstream-hash-by-subset, and that balancer ignores "
                "changes of weight; remove the annotation"
            )


def _check_policy(held: Obj, wanted: dict[str, str]) -> None:
    weight, total = held.get("weight", 0), max(held.get("weightTotal", 0), 100)
    if (str(weight), str(total)) != (
        wanted["canary-weight"],
        wanted.get("canary-weight-total", "100"),
    ):
        raise NotConfirmed(f"the canary weight is {weight} of {total}")
    for field, annotation in _MATCHING.items():
        if held.get(field, "") != wanted.get(annotation, ""):
            doubt = "".join(f"; {each}" for each in header_doubts(wanted))
            raise NotConfirmed(f"{annotation} is {held.get(field) or 'not set'}{doubt}")


def _check_endpoints(question: Question, backend: Backend, held: Obj, *, in_use: bool) -> None:
    addresses = _addresses(held)
    if in_use and not addresses:
        raise NotConfirmed(f"{backend.name} has no endpoints")
    if fault := question.endpoints[backend.name].mismatch(addresses):
        raise NotConfirmed(f"{backend.name} {fault}")
