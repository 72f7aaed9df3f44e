"""What passes over Rollouts and over stand-alone Experiments have in common."""

from datetime import datetime

from plans.move.sizing import Sizing
from plans.move.target import Scene
from plans.objects import Key
from plans.pods.fleet import Fleet
from plans.release import report
from plans.release.draft import Draft
from plans.release.manifest import Manifest
from plans.release.plan import Change, Desired, Observed, Plan
from plans.state.rollout import Phase, Status


def scene_of(
    observed: Observed, status: Status, fleet: Fleet, sizing: Sizing, routed: bool, now: datetime
) -> Scene:
    return Scene(
        now=now,
        fleet=fleet,
        sizing=sizing,
        routed=routed,
        ledger=status.traffic,
        retiring=status.retiring,
        panel=observed.panel,
        carried=observed.status.traffic.serial if observed.carried else None,
        fault=observed.fault,
    )


def record_manifest(status: Status, manifest: Manifest) -> None:
    status.manifest, status.source = manifest.to_obj(), manifest.source
    status.commit, status.subject, status.author = (
        manifest.commit,
        manifest.subject,
        manifest.author,
    )


def wake_time(draft: Draft) -> datetime | None:
    return min(
        filter(None, (*draft.scene.wake_times, draft.fleet.next_available_at())), default=None
    )


def idle(
    key: Key, desired: Desired, observed: Observed, now: datetime, refusal: str | None
) -> Plan:
    """Touch nothing, and say why."""
    status = observed.status.draft()
    scene = scene_of(observed, status, Fleet((), {}, 0, now), Sizing(0), False, now)
    message = "It has no usable manifest"
    if observed.rival:
        message = (
            f"{observed.rival} still owns its ReplicaSets; "
            "delete that with --cascade=orphan to hand them over"
        )
    report.conclude(Draft(key, observed, status, scene), Phase.DEGRADED, message, refusal)
    # With nothing deployed there is nothing to hand back.
    return Plan(status, finished=desired.removed and observed.anchor is None)


def vanish(draft: Draft) -> Plan:
    """Delete the pods and, once they have gone, the state."""
    observed = draft.observed
    doomed = [*(each.obj for each in observed.replica_sets), *filter(None, [observed.anchor])]
    draft.status.workload = None
    report.conclude(draft, Phase.PROGRESSING, "Removing its pods", None)
    return Plan(draft.status, changes=[Change(obj, None) for obj in doomed], finished=not doomed)
