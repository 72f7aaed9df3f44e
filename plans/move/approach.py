"""One safe move toward a target."""

from dataclasses import dataclass

from plans.move.evidence import Evidence, weigh
from plans.move.sizes import next_sizes
from plans.move.splits import next_split, shortage
from plans.move.target import Inquiry, Scene, Target
from plans.pods.fleet import Fleet
from plans.traffic import Proof


@dataclass(frozen=True)
class Move:
    sizes: dict[str, int]
    # What stands between the Rollout and the target; None once it is there.
    waiting: str | None
    inquiry: Inquiry | None
    proof: Proof | None


def approach(target: Target, scene: Scene) -> Move:
    ledger = scene.ledger
    if not scene.sizing.replicas:
        ledger.proof = None
    elif ledger.proof is None:
        ledger.doubt(scene.now)
    evidence = weigh(target, scene)
    if ledger.pending and evidence.holds:
        ledger.confirm(evidence.proof)

    step = next_split(target, scene)
    if step.split is not None and step.split != ledger.wanted:
        ledger.write(step.split, scene.now)
        evidence = weigh(target, scene)

    sizes, settled = next_sizes(target, scene, step.aim, evidence.holds)
    waiting = _waiting(target, scene, evidence, step.obstacle, settled)
    return Move(sizes, waiting, evidence.inquiry, ledger.proof)


def _waiting(
    target: Target, scene: Scene, evidence: Evidence, obstacle: str | None, settled: bool
) -> str | None:
    if scene.ledger.pending:
        return evidence.waiting
    if obstacle:
        return obstacle
    for revision, count in target.ready.items():
        if short := shortage(scene.fleet, revision, count):
            return short
    if scene.ledger.wanted != target.split:
        return shortage(scene.fleet, target.home, 1) or "Waiting for pods to become available"
    if not settled:
        return "Waiting for the ReplicaSets to reach their sizes"
    if target.budget and (outstaying := _outstaying(scene.fleet)):
        return f"Waiting for the surplus pods of revision {outstaying} to stop serving"
    for backend in target.split.backends:
        count = target.ready.get(backend.revision, 0) if backend.weight else 0
        if short := shortage(scene.fleet, backend.revision, count, backend.service):
            return short
    return evidence.waiting


def _outstaying(fleet: Fleet) -> str | None:
    """By pod count, a revision keeps its share until the pods go, whatever its size says."""
    serving = {
        rev: count for rev, each in fleet.replica_sets.items() if (count := fleet.serving(each))
    }
    surplus = (revision for revision, count in serving.items() if count > fleet.size(revision))
    return next(surplus, None) if len(serving) > 1 else None
