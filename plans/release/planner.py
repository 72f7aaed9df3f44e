"""The plan for one Rollout."""

from datetime import datetime

from plans import labels
from plans.move.approach import Move
from plans.move.evidence import audit
from plans.move.sizing import Sizing
from plans.move.target import Scene
from plans.normal import without_nulls
from plans.objects import Key, Obj
from plans.pods import owning
from plans.pods.fleet import Fleet
from plans.release import handover, recovery, report, restarts, upkeep
from plans.release.common import idle, record_manifest, scene_of, vanish, wake_time
from plans.release.draft import RolloutDraft
from plans.release.manifest import RolloutManifest
from plans.release.plan import Change, Desired, Observed, Plan
from plans.state.rollout import Phase, Removal, Status
from plans.strategies import commands, lifecycle
from plans.strategies.analyses import Analyses
from plans.strategies.arms import Arm, arms_of_step
from plans.strategies.progress import advance
from plans.strategies.slots import all_slots


def plan_rollout(key: Key, desired: Desired, observed: Observed, now: datetime) -> Plan:
    offered, accepted = desired.manifest, observed.accepted
    refusal = desired.refusal
    if isinstance(offered, RolloutManifest) and (objection := _objection(offered, observed)):
        offered, refusal = None, objection
    manifest = accepted or offered
    if not isinstance(manifest, RolloutManifest) or observed.rival or desired.blocked:
        return idle(key, desired, observed, now, refusal)

    draft = draft_of(key, manifest, observed, now)
    if desired.removed or (draft.status.removal and offered is None and not refusal):
        return _remove(draft, desired)
    draft.status.removal = None
    if isinstance(offered, RolloutManifest) and offered.digest != manifest.digest:
        # Dropping a router or a Service waits until the old ones carry nothing but stable.
        rewired = not manifest.wiring.facts <= offered.wiring.facts
        if rewired and draft.status.release:
            commands.obey(draft)
            if move := handover.come_home(draft):
                return _conclude_handover(draft, move, "Changing routers or Services")
            handover.unwire(draft)
        draft = _accept(draft, offered, rewired)
    elif isinstance(offered, RolloutManifest):
        draft.manifest = offered
        if offered.source != draft.status.source:
            record_manifest(draft.status, offered)
    return _release(draft, refusal)


def _release(draft: RolloutDraft, refusal: str | None) -> Plan:
    status, manifest = draft.status, draft.manifest
    if status.release is None:
        record_manifest(status, manifest)
        recovery.rebuild(draft)
    lifecycle.follow_git(draft)
    commands.obey(draft)
    analyses = Analyses(draft, manifest.templates)
    position = advance(draft, analyses)
    orders = analyses.close(all_slots(draft), manifest.rollout.spec.analysis)

    sizes, restarting = position.move.sizes, restarts.is_restarting(draft)
    status.workload = handover.workload_size(draft)
    report.report_traffic(draft, arrived=position.move.waiting is None and not draft.release.held)
    report.report_scale(draft, sizes)
    report.conclude(draft, *report.standing(draft, position, restarting), refusal)

    experiment = draft.stage.experiment if position.target.arms else None
    plan = _plan(draft, sizes, arms_of_step(draft, experiment) if experiment else [])
    plan.evictions = restarts.evictions(draft, position.target, sizes)
    plan.orders, plan.inquiry = orders, position.move.inquiry
    if not status.traffic.pending:
        plan.audit = audit(draft.scene)
    return plan


def _remove(draft: RolloutDraft, desired: Desired) -> Plan:
    removal = draft.status.removal = draft.status.removal or Removal()
    if desired.removed and not removal.released:
        removal.successors = list(desired.successors)
    if move := handover.hand_back(draft, removal):
        return _conclude_handover(draft, move, "Removing")
    return vanish(draft)


def _conclude_handover(draft: RolloutDraft, move: Move, doing: str) -> Plan:
    # The traffic is going home, so if this is called off the release starts its steps again.
    draft.release.steps = ""
    orders = Analyses(draft, {}).close((), draft.manifest.rollout.spec.analysis)
    report.report_traffic(draft, arrived=False)
    report.conclude(draft, Phase.PROGRESSING, f"{doing}. {move.waiting}", None)
    plan = _plan(draft, move.sizes, [])
    plan.inquiry, plan.orders = move.inquiry, orders
    return plan


def _plan(draft: RolloutDraft, sizes: dict[str, int], arms: list[Arm]) -> Plan:
    if anchor := draft.observed.anchor:
        changes = [
            *upkeep.rollout_changes(draft, sizes, anchor),
            *upkeep.arm_changes(draft, arms, sizes, anchor),
        ]
    else:
        changes = [Change(None, owning.anchor(draft.key))]
    return Plan(
        status=draft.status,
        manifest=draft.manifest,
        replicas=draft.scene.sizing.replicas,
        changes=changes,
        wake_at=wake_time(draft),
    )


def draft_of(
    key: Key, manifest: RolloutManifest, observed: Observed, now: datetime
) -> RolloutDraft:
    status = observed.status.draft()
    if observed.carried:
        status.unwiring = None
    elif not status.removal:
        # Someone changed what we wrote, and a router may have seen their version.
        status.traffic.doubt(now)
    scene = _scene(manifest, observed, status, now)
    return RolloutDraft(key, observed, status, scene, manifest)


def _accept(draft: RolloutDraft, manifest: RolloutManifest, rewired: bool) -> RolloutDraft:
    status, former = draft.status, draft.manifest
    record_manifest(status, manifest)
    scene = _scene(manifest, draft.observed, status, draft.now)
    routing = [each.canary and each.canary.traffic_routing for each in (former, manifest)]
    if former.wiring != manifest.wiring or routing[0] != routing[1]:
        status.traffic.doubt(draft.now)
        scene.carried = None
    draft = RolloutDraft(draft.key, draft.observed, status, scene, manifest)
    if rewired and status.release:
        # The traffic came home, so a release in progress goes through its steps again.
        status.release.steps = ""
    return draft


def _scene(manifest: RolloutManifest, observed: Observed, status: Status, now: datetime) -> Scene:
    spec, canary = manifest.rollout.spec, manifest.canary
    fleet = Fleet(observed.replica_sets, observed.services, spec.min_ready_seconds, now)
    sizing = Sizing(
        replicas=_replicas(manifest, observed, fleet),
        total=canary.total_weight if canary else 100,
        max_unavailable=manifest.strategy.max_unavailable,
        min_pods=(canary.min_pods_per_replica_set or 0) if canary and canary.traffic_routing else 0,
    )
    return scene_of(observed, status, fleet, sizing, manifest.wiring.routed, now)


def _replicas(manifest: RolloutManifest, observed: Observed, fleet: Fleet) -> int:
    """Git's count rules, unless it has none or an autoscaler is at work. Then it is only a seed."""
    given = manifest.rollout.spec.replicas
    autoscaled = manifest.autoscaled or observed.autoscaled or observed.stray_autoscaler
    if given is not None and not autoscaled:
        return given
    if observed.spec.replicas is not None:
        return observed.spec.replicas
    canary = manifest.canary
    shared = canary is not None and (canary.dynamic_stable_scale or not canary.traffic_routing)
    return recovery.running_replicas(fleet, shared) or (1 if given is None else given)


def _objection(manifest: RolloutManifest, observed: Observed) -> str | None:
    """A Service or a budget that selects the running pods would lose sight of the new ones."""
    if observed.accepted and observed.accepted.digest == manifest.digest:
        return None
    for each in observed.replica_sets:
        established = each.promotion or each.revision == observed.status.stable_revision
        if (
            each.size
            and established
            and _bare(each.obj["spec"]["selector"]) != _bare(manifest.selector)
        ):
            return (
                "spec.selector cannot change while pods run; restore it, or commit the Rollout "
                "under a new name, with Services of its own, beside this one"
            )
    return None


def _bare(selector: Obj) -> tuple[dict[str, str], list[Obj]]:
    selector = without_nulls(selector)
    matched = {k: v for k, v in selector.get("matchLabels", {}).items() if k != labels.REVISION}
    return matched, selector.get("matchExpressions", [])
