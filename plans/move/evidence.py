"""Whether the split that was last written is in effect."""

from collections.abc import Hashable, Set
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from plans import labels
from plans.move.target import MoveContext, Query, Target, Verdict
from plans.objects import has_labels, labels_of
from plans.pods.revisions import Revisions, Service
from plans.traffic import Backend, Endpoints, Proof, Split

# Every router lags a little. Saying why only after this long saves a write at each step.
PATIENCE = timedelta(seconds=3)


class Evidence(NamedTuple):
    waiting: str | None = None
    proof: Proof | None = None
    query: Query | None = None
    until: datetime | None = None
    router_ids: dict[str, str] | None = None

    @property
    def holds(self) -> bool:
        return self.waiting is None


class _ScaledDown(NamedTuple):
    """The key of a query that asks all that another does, and about surplus pods too."""

    other: Hashable
    pods: frozenset[tuple[str, int]]


class _Unlisted(Exception):
    """EndpointSlices do not list the intended pods."""


def weigh(target: Target, ctx: MoveContext, scaled_down: bool = False) -> Evidence:
    """With `scaled_down`, the surplus pods must be out of use too."""
    ledger, split, by_pods = ctx.ledger, ctx.ledger.wanted, target.advances_by_pods
    # By pod count, traffic moves with every pod, whether or not a split is written.
    if split is None or not (ledger.pending or by_pods):
        return Evidence(proof=_standing_proof(target, ctx))
    waiting = f"Waiting for {_subject(split, ctx.routed)}"
    # A split that names no Service changes no object, so it need not have been recorded first.
    if ctx.applied is None or (ledger.named and ctx.applied != ledger.serial):
        return Evidence(f"{waiting}: {ctx.fault}" if ctx.fault else waiting)
    if not ctx.sizing.replicas and not any(target.pods.values()):
        return Evidence()
    if ctx.witnesses.lack:
        return Evidence(ctx.witnesses.lack)
    try:
        query = _query_for(split, target, ctx, by_pods)
        if scaled_down:
            query = _without_surplus(query, target, ctx)
    except _Unlisted as reason:
        until = ledger.written_at and ledger.written_at + PATIENCE
        is_early = until and ctx.now < until
        return Evidence(waiting if is_early else f"{waiting}: {reason}", until=until)
    return _hear(query, ctx, waiting)


def _standing_proof(target: Target, ctx: MoveContext) -> Proof | None:
    """No witness is asked of a return by pod count, so what one said before no longer holds."""
    others = (each for each in ctx.revisions.rolling if each.revision != target.fallback)
    is_returning = target.budget is not None and any(each.size for each in others)
    return Proof.ENDPOINTS if is_returning and ctx.ledger.proof else ctx.ledger.proof


def _hear(query: Query, ctx: MoveContext, waiting: str) -> Evidence:
    witnesses = ctx.witnesses
    if not (witnesses.asked and (ctx.routed or query.endpoints)):
        asked, since = None, ctx.ledger.written_at
        proof = Proof.UNCONFIRMED if ctx.routed else Proof.ENDPOINTS
    elif witnesses.verdict is None or not _answers(witnesses.verdict, query):
        return Evidence(waiting, query=query)
    elif witnesses.verdict.agreed_since is None:
        return Evidence(f"{waiting}: {witnesses.verdict.objection}", query=query)
    else:
        asked, since, proof = query, witnesses.verdict.agreed_since, witnesses.verdict.proof
    until = since and since + timedelta(seconds=witnesses.settle_seconds)
    if until and ctx.now < until and ctx.ledger.pending and ctx.ledger.recurs(ctx.routed):
        reason = (
            f"it must hold for {witnesses.settle_seconds:g} s, as an overtaken write may yet land"
        )
        return Evidence(f"{waiting}: {reason}", query=asked, until=until)
    ids = witnesses.verdict.router_ids if asked and witnesses.verdict else None
    return Evidence(proof=proof, query=asked, router_ids=ids)


def _answers(verdict: Verdict, query: Query) -> bool:
    implied = isinstance(verdict.key, _ScaledDown) and verdict.agreed_since and verdict.key.other
    return query.key in (verdict.key, implied)


def audit(target: Target, ctx: MoveContext) -> Query | None:
    """The question to ask, now and then, of a split that was confirmed long ago."""
    if not (ctx.routed and ctx.witnesses.asked and ctx.ledger.wanted and ctx.sizing.replicas):
        return None
    try:
        return _query_for(ctx.ledger.wanted, target, ctx, by_pods=False)
    except _Unlisted:
        return None


def _query_for(split: Split, target: Target, ctx: MoveContext, by_pods: bool) -> Query:
    # A revision that is being left may never be fit to serve, so nothing is asked of its pods.
    idle = (each for each in ctx.revisions.replica_sets if not split.weight_of(each))
    pools = (each.revision for each in split.backends if each.pooled and not each.weight)
    left = frozenset(filter(target.abandons, (*idle, *pools)))
    named = {each: _endpoints(each, split, ctx, left) for each in split.backends + split.pins}
    earlier, key = (
        tuple(ctx.ledger.possible[:-1]),
        (ctx.ledger.serial, *filter(split.names, sorted(left))),
    )
    if ctx.routed:
        return Query(key, split, earlier, {each.name: named[each] for each in split.backends})
    endpoints = {each.service: expected for each, expected in named.items() if each.service}
    for name, service in ctx.revisions.services.items() if by_pods else ():
        if labels.REVISION not in service.selector:
            endpoints[name] = _shared_endpoints(name, service, ctx.revisions, left)
    if target.successors and not target.hands_over:
        endpoints = _successors_endpoints(ctx.revisions)
    # An answer about fewer pods says nothing of those that have become ready since.
    ready = frozenset((name, each.ready) for name, each in endpoints.items() if by_pods)
    return Query((key, ready), split, earlier, endpoints)


def _without_surplus(query: Query, target: Target, ctx: MoveContext) -> Query:
    revisions = ctx.revisions
    for each in revisions.rolling:
        if sum(not pod.leaving for pod in each.pods) > each.size:
            raise _Unlisted(f"revision {each.revision} still has surplus pods")
    # Once a weight is reached, a pod that leaves a revision still in use may just be evicted.
    awaited = (each for each in revisions.rolling if not (ctx.has_reached and each.size))
    terminating, endpoints = revisions.terminating(awaited), dict(query.endpoints)
    for name, expected in query.endpoints.items():
        # With `publishNotReadyAddresses`, a router is right to keep a pod until it has stopped.
        if not revisions.services[name].lists_unready:
            endpoints[name] = replace(expected, terminating=terminating)
    key = _ScaledDown(query.key, frozenset(target.pods.items()))
    return replace(query, key=key, endpoints=endpoints)


def _shared_endpoints(
    name: str, service: Service, revisions: Revisions, left: Set[str]
) -> Endpoints:
    """A Service that selects pods of any revision must list exactly the ready ones."""
    pods = [pod for each in revisions.replica_sets.keys() - left for pod in revisions.pods(each)]
    selected = {
        pod.name
        for pod in pods
        if pod.ready_since and has_labels(labels_of(pod.obj), service.selector)
    }
    listed = service.listed.keys() & {pod.name for pod in pods}
    if not (selected <= listed if service.lists_unready else selected == listed):
        raise _Unlisted(f"Service {name} does not list exactly the ready pods yet")
    return _exactly(service, selected)


def _successors_endpoints(revisions: Revisions) -> dict[str, Endpoints]:
    ours = {pod.name for each in revisions.replica_sets.values() for pod in each.pods}
    endpoints = {
        name: _exactly(service, others)
        for name, service in revisions.services.items()
        if (others := service.listed.keys() - ours)
    }
    if revisions.services and not endpoints:
        raise _Unlisted("they do not list the Deployment's pods yet")
    return endpoints


def _exactly(service: Service, pods: Set[str]) -> Endpoints:
    ready = frozenset(address for pod in pods for address in service.listed[pod])
    return Endpoints(ready, len(pods), None, service.cluster_ips)


def _endpoints(backend: Backend, split: Split, ctx: MoveContext, left: Set[str]) -> Endpoints:
    revisions, revision = ctx.revisions, backend.revision
    pods = revisions.pods(revision)
    ready = {pod.name: pod.addresses for pod in revisions.ready(revision)}
    # An idle backend may be about to take over all the traffic of its revision.
    # Only the router that set a gate holds a pod whose gate is waived, so none is asked for it.
    ungated = sum(pod.ready_since is not None for pod in pods)
    least = max(1, min(ctx.sizing.least_for(split.weight_of(revision)), ungated))
    needed = 0 if revision in left else least
    if needed and not ready:
        raise _Unlisted(f"revision {revision} has no ready pod")
    cluster_ips: frozenset[str] = frozenset()
    if backend.service is not None:
        service = revisions.services.get(backend.service)
        if service is None or service.listed.keys() - {pod.name for pod in pods}:
            raise _Unlisted(f"Service {backend.service} lists pods outside revision {revision}")
        ready = revisions.listed(revision, backend.service)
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
