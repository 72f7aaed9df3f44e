"""The one function that decides a pass. The daemon, previews and the simulation all call it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from plans.context.manifest import ExperimentManifest, Manifest, RolloutManifest
from plans.context.plan import Change, Desired, Observed, Plan, Reports
from plans.indexes import frozen, made_for
from plans.objects import SERVICE, SOURCE_STATE, Key, Obj, dig, key_of
from plans.planner import keda
from plans.planner.claims import uncontested
from plans.planner.experiment import plan_experiment
from plans.planner.observe import observe
from plans.planner.rollout import plan_rollout
from plans.planner.routing import Routing, routing_for
from plans.routing import Router, RouterCatalog
from plans.state.policies import Freeze
from plans.state.rollout import Reference, Status
from plans.state.source import SourceSpec
from plans.sync import replicas, takeover
from plans.sync.desired import DesiredState
from plans.sync.prerequisites import awaited, awaits_turn
from plans.view import ClusterView


def plan_pass(
    key: Key,
    state: Obj | None,
    desired_state: DesiredState,
    view: ClusterView,
    reports: Reports,
    now: datetime,
) -> Plan | None:
    """None if there is nothing to go by or to say: no word from Git, and no last good manifest."""
    status, catalog = Status.of(state), desired_state.catalog
    desired = desired_state.desired(key, state, view)
    if not (desired_state.commit or status.manifest) or not (state or desired.manifest):
        return None
    accepted = desired_state.accepted(key, state)
    desired = uncontested(key, desired, state, accepted, desired_state, view)
    if desired.manifest and (obstacle := takeover.obstacle(key, state, desired_state, view)):
        desired = Desired(refusal=obstacle, blocked=True)
    if reports.unstorable:
        desired = Desired(refusal=reports.unstorable)
    policies = desired_state.policies.for_rollout(key, status.policies)
    desired = replace(desired, located=partial(desired_state.located, key), policies=policies)
    if desired.refusal and key not in desired_state.refusals:
        desired = replace(desired, refusal=desired.located(desired.refusal))
    if status.release is None:
        # The status listed the Services of experiments, whose names cannot be worked out again.
        made = view.indexed(SERVICE, made_for(key)[0])
        status.made = [Reference.to(key_of(each)) for each in made]
    observed = observe(key, state, status, accepted, desired, view, catalog)

    routing = routing_for(key, accepted, status, observed.owner, view, catalog)
    routing.changes = list(filter(reports.is_needed, routing.changes))
    is_applied = not routing.changes and routing.fault is None
    has_keda = isinstance(accepted, RolloutManifest) and keda.is_target(key, view)
    shows_template = has_keda and keda.can_store_template(view)
    observed = replace(
        observed,
        keda_refusal=keda.OUTDATED if has_keda and not shows_template else None,
        inherited_replicas=lambda each: replicas.inherited_by(key, each, desired_state, view),
        installation=desired_state.installation,
        applied=is_applied,
        fault=routing.fault,
        reports=reports,
        freezes=partial(_freezes, desired_state.key, view, now),
        peer=partial(desired_state.peer, view=view),
        defines=lambda each: each in desired_state.policies.selecting,
        prerequisite=lambda each: awaited(
            each, desired_state, view, reports.is_needed, now, status
        ),
    )
    if isinstance(accepted, RolloutManifest):
        witnesses = reports.witnesses(accepted.rollout, _routers(accepted, status, catalog))
        observed = replace(observed, witnesses=witnesses)

    is_experiment = isinstance(desired.manifest or accepted, ExperimentManifest)
    plan = (plan_experiment if is_experiment else plan_rollout)(key, desired, observed, now)
    if plan.manifest is None:
        return plan
    if plan.manifest is not accepted or _routed_by(plan.status) != _routed_by(status):
        routing = routing_for(key, plan.manifest, plan.status, observed.owner, view, catalog)
    noted: Obj = {"edited": routing.edited, "made": routing.made}
    noted["awaits_turn"] = awaits_turn(key, desired_state, status) or None
    after = plan.status.model_copy(update=noted)
    changes = _writable([*routing.changes, *plan.changes], observed, routing)
    # A write of the status would outdate this one, and brings another pass anyway.
    if state and after == status and isinstance(plan.manifest, RolloutManifest):
        shown = keda.with_template(state, plan.manifest if shows_template else None)
        changes += [] if shown is state else [Change(state, shown)]
    return replace(
        plan,
        status=after,
        changes=changes,
        routers=_routers(plan.manifest, plan.status, catalog),
        finished=plan.finished and not routing.made,
    )


def _freezes(source: Key, view: ClusterView, now: datetime) -> list[Freeze]:
    """Not read by its key, or each sync of the source would wake every release under way."""
    states = view.indexed(SOURCE_STATE, frozen(source))
    return [each for state in states for each in SourceSpec.of(state).freezes_at(now)]


def _routers(manifest: Manifest, status: Status, catalog: RouterCatalog) -> Sequence[Router]:
    """Once they have been given back, only the Services are asked about."""
    if not isinstance(manifest, RolloutManifest) or (status.removal and status.removal.released):
        return ()
    return catalog.routers_for(manifest.rollout)


def _routed_by(status: Status) -> tuple[object, ...]:
    """What `routing_for` depends on, beside the manifest."""
    return status.traffic.wanted, status.unwiring, status.workload


def _writable(changes: list[Change], observed: Observed, routing: Routing) -> list[Change]:
    if observed.owner is None:
        return [each for each in changes if each.live]
    # Format 1's anchor goes once a pass finds nothing left to move to the Namespace.
    is_moved = dig(observed.owner, "kind") == "Namespace" and routing.fault is None
    if observed.anchor and is_moved and not any(map(observed.reports.is_needed, changes)):
        return [Change(observed.anchor, None, orphan=True)]
    return changes
