"""Whether the split that was last written is in effect."""

from datetime import timedelta
from typing import NamedTuple

from plans import labels
from plans.move.target import Inquiry, Scene, Target
from plans.objects import has_labels, labels_of
from plans.pods.fleet import Fleet, Service
from plans.traffic import Backend, Endpoints, Proof, Split

# Every router lags a little. Saying why only after this long saves a write at each step.
PATIENCE = timedelta(seconds=3)


class Evidence(NamedTuple):
    waiting: str | None = None
    proof: Proof | None = None
    inquiry: Inquiry | None = None

    @property
    def holds(self) -> bool:
        return self.waiting is None


class _Unlisted(Exception):
    """EndpointSlices do not list the intended pods."""


def weigh(target: Target, scene: Scene) -> Evidence:
    ledger, split = scene.ledger, scene.ledger.wanted
    # By pod count, traffic moves with every pod, whether or not a split is written.
    by_pods = target.budget is not None and not target.urgent
    if split is None or not (ledger.pending or by_pods):
        return Evidence(proof=ledger.proof)
    waiting = f"Waiting for {_subject(split, scene.routed)}"
    if scene.carried != ledger.serial:
        return Evidence(f"{waiting}: {scene.fault}" if scene.fault else waiting)
    if not scene.sizing.replicas and not any(target.pods.values()):
        return Evidence()
    if scene.panel.lack:
        return Evidence(scene.panel.lack)
    try:
        inquiry = inquiry_for(split, scene, by_pods)
    except _Unlisted as reason:
        return Evidence(_explained(waiting, str(reason), scene))
    return hear(inquiry, scene, waiting, ledger.pending and ledger.recurs(scene.routed))


def hear(inquiry: Inquiry, scene: Scene, waiting: str, recurs: bool = False) -> Evidence:
    """What the witnesses say to an inquiry."""
    panel = scene.panel
    if not panel.sits:
        asked, since = None, scene.ledger.written_at
        proof = Proof.UNCONFIRMED if scene.routed else Proof.ENDPOINTS
    elif panel.testimony is None or panel.testimony.key != inquiry.key:
        return Evidence(waiting, inquiry=inquiry)
    elif panel.testimony.agreed_since is None:
        return Evidence(f"{waiting}: {panel.testimony.objection}", inquiry=inquiry)
    else:
        asked, since, proof = inquiry, panel.testimony.agreed_since, panel.testimony.proof
    if recurs and since and not scene.has_passed(since + timedelta(seconds=panel.settle_seconds)):
        reason = f"it must hold for {panel.settle_seconds:g} s, as an overtaken write may yet land"
        return Evidence(f"{waiting}: {reason}", inquiry=asked)
    return Evidence(proof=proof, inquiry=asked)


def audit(scene: Scene) -> Inquiry | None:
    """The question to ask, now and then, of a split that was confirmed long ago."""
    if not (scene.routed and scene.panel.sits and scene.ledger.wanted and scene.sizing.replicas):
        return None
    try:
        return inquiry_for(scene.ledger.wanted, scene, by_pods=False)
    except _Unlisted:
        return None


def inquiry_for(split: Split, scene: Scene, by_pods: bool) -> Inquiry:
    named = {each: _endpoints(each, split, scene) for each in split.backends + split.pins}
    earlier = tuple(scene.ledger.possible[:-1])
    if scene.routed:
        endpoints = {each.name: named[each] for each in split.backends}
        return Inquiry(scene.ledger.serial, split, earlier, endpoints)
    endpoints = {each.service: expected for each, expected in named.items() if each.service}
    for name, service in scene.fleet.services.items() if by_pods else ():
        if labels.REVISION not in service.selector:
            endpoints[name] = shared_endpoints(name, service, scene.fleet)
    # An answer about fewer pods says nothing of those that have become ready since.
    ready = frozenset((name, each.ready) for name, each in endpoints.items() if by_pods)
    return Inquiry((scene.ledger.serial, ready), split, earlier, endpoints)


def shared_endpoints(name: str, service: Service, fleet: Fleet) -> Endpoints:
    """A Service that selects pods of any revision must list exactly the ready ones."""
    pods = [pod for each in fleet.replica_sets.values() for pod in each.pods]
    selected = {
        pod.name
        for pod in pods
        if pod.ready_since and has_labels(labels_of(pod.obj), service.selector)
    }
    listed = service.listed.keys() & {pod.name for pod in pods}
    if not (selected <= listed if service.lists_unready else selected == listed):
        raise _Unlisted(f"Service {name} does not list exactly the ready pods yet")
    ready = frozenset(address for pod in selected for address in service.listed[pod])
    return Endpoints(ready, len(selected), None, service.cluster_ips)


def _endpoints(backend: Backend, split: Split, scene: Scene) -> Endpoints:
    fleet, revision = scene.fleet, backend.revision
    pods = fleet.pods(revision)
    ready = {pod.name: pod.addresses for pod in fleet.ready(revision)}
    if not ready:
        raise _Unlisted(f"revision {revision} has no ready pod")
    # An idle backend may be about to take over all the traffic of its revision.
    needed = max(1, min(scene.sizing.least_for(split.weight_of(revision)), len(ready)))
    cluster_ips: frozenset[str] = frozenset()
    if backend.service is not None:
        service = fleet.services.get(backend.service)
        if service is None or service.listed.keys() - {pod.name for pod in pods}:
            raise _Unlisted(f"Service {backend.service} lists pods outside revision {revision}")
        ready = {name: service.listed[name] for name in ready.keys() & service.listed.keys()}
        if len(ready) < needed:
            raise _Unlisted(f"Service {backend.service} does not list revision {revision} yet")
        cluster_ips = service.cluster_ips
    return Endpoints(
        ready=frozenset(address for addresses in ready.values() for address in addresses),
        needed=needed,
        allowed=frozenset(address for pod in pods for address in pod.addresses),
        cluster_ips=cluster_ips,
    )


def _subject(split: Split, routed: bool) -> str:
    if routed:
        return f"the router to confirm {split}"
    return "the Services' endpoints to be confirmed"


def _explained(waiting: str, reason: str, scene: Scene) -> str:
    written_at = scene.ledger.written_at
    overdue = written_at is None or scene.has_passed(written_at + PATIENCE)
    return f"{waiting}: {reason}" if overdue else waiting
