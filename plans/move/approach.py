"""One safe move toward a target."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from plans.move import handover
from plans.move.evidence import Evidence, weigh
from plans.move.sizes import next_sizes
from plans.move.splits import next_split, shortage
from plans.move.target import MoveContext, Query, Target
from plans.pods.revisions import Revisions
from plans.state.ledger import Ledger
from plans.state.rollout import Retirement, Workload

_STUCK_AFTER = timedelta(minutes=1)


@dataclass(frozen=True)
class Move:
    """The state after a move."""

    ledger: Ledger
    sizes: dict[str, int]
    retiring: dict[str, Retirement]
    workload: Workload | None
    # What stands between the Rollout and the target; None once it is there.
    waiting: str | None
    query: Query | None = None
    # When time alone may allow the next move.
    wake_times: tuple[datetime | None, ...] = ()
    handed_over: bool = False


def approach(target: Target, before: MoveContext) -> Move:
    ledger = before.ledger.draft()
    ctx, workload = replace(before, ledger=ledger), handover.next_workload(target, before)
    if target.hands_over and handover.may_unpin(target, ctx):
        sizes = {revision: each.size for revision, each in ctx.revisions.replica_sets.items()}
        if waiting := handover.awaited_successor(target, ctx):
            return Move(ledger, sizes, {}, workload, waiting)
        return Move(ledger.emptied(ctx.now), sizes, {}, workload, None, handed_over=True)

    if not ctx.sizing.replicas:
        ledger.proof = None
    elif ledger.proof is None:
        ledger.doubt(ctx.now)
    evidence = _confirm(target, ctx)

    step = next_split(target, ctx)
    if step.split is not None and step.split != ledger.wanted:
        if ledger.wanted is None and target.fallback:
            # An unpinned Service may seem to have the split, until another revision's pod is ready.
            others = ctx.revisions.replica_sets.keys() - {target.fallback}
            ledger.past_unknown = any(map(ctx.revisions.size, others))
        ledger.write(step.split, ctx.now)
        evidence = _confirm(target, ctx)
    stuck_at = ledger.written_at + _STUCK_AFTER if ledger.pending and ledger.written_at else None
    ledger.reported_stuck = stuck_at is not None and stuck_at <= ctx.now

    sizes, retiring, settled = next_sizes(target, ctx, step.aim, evidence.holds)
    if target.advances_by_pods and settled and not ledger.pending and len(sizes) > 1:
        # Asked last, so that no batch of a rolling update waits for the one before it to stop.
        evidence = _confirm(target, ctx, scaled_down=True)
    waiting = _waiting(target, ctx, evidence, step.obstacle, settled)
    if target.hands_over:
        waiting = waiting or "Waiting for the other revisions to drain"
    delays = (each.until for each in retiring.values())
    wake_times = (evidence.until, stuck_at, ctx.revisions.next_available_at(), *delays)
    return Move(ledger, sizes, retiring, workload, waiting, evidence.query, wake_times)


def _confirm(target: Target, ctx: MoveContext, scaled_down: bool = False) -> Evidence:
    """Weigh the evidence, and note in the ledger if it suffices."""
    ledger, evidence = ctx.ledger, weigh(target, ctx, scaled_down)
    if ledger.pending and evidence.holds:
        ledger.confirm(evidence.proof)
        ledger.router_ids = evidence.router_ids or ledger.router_ids
    elif evidence.holds:
        # By pod count one split lasts through many releases, and is proved anew at each weight.
        ledger.proof = evidence.proof
    return evidence


def _waiting(
    target: Target, ctx: MoveContext, evidence: Evidence, obstacle: str | None, settled: bool
) -> str | None:
    if ctx.ledger.pending:
        return evidence.waiting
    if obstacle:
        return obstacle
    for revision, count in target.ready.items():
        if short := shortage(ctx.revisions, revision, count):
            return short
    if ctx.ledger.wanted != target.split:
        return shortage(ctx.revisions, target.fallback, 1) or "Waiting for pods to become available"
    if not settled:
        return "Waiting for the ReplicaSets to reach their sizes"
    if target.budget and (outstaying := _outstaying(ctx.revisions)):
        return f"Waiting for the surplus pods of revision {outstaying} to stop serving"
    for backend in target.split.backends:
        count = target.ready.get(backend.revision, 0) if backend.weight else 0
        if short := shortage(ctx.revisions, backend.revision, count, backend.service):
            return short
    return evidence.waiting


def _outstaying(revisions: Revisions) -> str | None:
    """By pod count, a revision keeps its share until the pods go, whatever its size says."""
    serving = {
        rev: count
        for rev, each in revisions.replica_sets.items()
        if (count := revisions.serving(each))
    }
    surplus = (revision for revision, count in serving.items() if count > revisions.size(revision))
    return next(surplus, None) if len(serving) > 1 else None
