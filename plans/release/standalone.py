"""The plan for a stand-alone Experiment, which runs once for each change to it."""

from datetime import datetime

from plans import labels
from plans.analysis.resolve import Context
from plans.manifests.experiment import ExperimentSpec
from plans.manifests.fields import PodMetadata
from plans.manifests.rollout import AnalysisHistory
from plans.move.approach import Move, approach
from plans.move.sizing import Sizing
from plans.move.target import Target
from plans.objects import Key
from plans.pods import owning
from plans.pods.fleet import Fleet
from plans.pods.revisions import digest
from plans.pods.templates import with_role
from plans.release import report, upkeep
from plans.release.common import idle, record_manifest, scene_of, vanish, wake_time
from plans.release.draft import DEFAULT_DELAY, Draft
from plans.release.manifest import ExperimentManifest, block_of
from plans.release.plan import Change, Desired, Observed, Plan
from plans.state.rollout import Happening, Phase
from plans.strategies.analyses import Analyses, Slot, experiment_variables, experiment_wait, failure
from plans.strategies.arms import Arm, with_service
from plans.strategies.progress import is_overdue
from plans.traffic import Split

_RUNNING, _ENDED = 0, 1


def plan_experiment(key: Key, desired: Desired, observed: Observed, now: datetime) -> Plan:
    manifest = desired.manifest or observed.accepted
    if not isinstance(manifest, ExperimentManifest):
        return idle(key, desired, observed, now, desired.refusal)
    spec, status = manifest.experiment.spec, observed.status.draft()
    warm_up = max(template.min_ready_seconds for template in spec.templates)
    fleet = Fleet(observed.replica_sets, observed.services, warm_up, now)
    draft = Draft(key, observed, status, scene_of(observed, status, fleet, Sizing(1), False, now))
    if desired.removed:
        return vanish(draft)

    accepted = observed.accepted
    if accepted is None or (accepted.digest, status.source) != (manifest.digest, manifest.source):
        record_manifest(status, manifest)
    revision = digest(spec.model_dump(mode="json", exclude_defaults=True, exclude={"terminate"}))
    if status.current_revision != revision:
        draft.begin(revision, "")
        draft.note(Happening.STARTED, "The experiment has started")
    arms, analyses = _arms(draft, spec), Analyses(draft, manifest.templates)
    outcome = _run(draft, manifest, arms, analyses) if draft.release.stage == _RUNNING else None
    move, phase, message = outcome or _clear_away(draft)

    slots = _slots(draft, manifest, arms) if outcome else ()
    orders = analyses.close(slots, AnalysisHistory())
    status.replicas = sum(move.sizes.values())
    report.conclude(draft, phase, message, desired.refusal)
    changes = [Change(None, owning.anchor(key))]
    if observed.anchor:
        changes = list(upkeep.arm_changes(draft, arms, move.sizes, observed.anchor))
    return Plan(status, manifest, changes=changes, orders=orders, wake_at=wake_time(draft))


def _run(
    draft: Draft, manifest: ExperimentManifest, arms: list[Arm], analyses: Analyses
) -> tuple[Move, Phase, str] | None:
    """None once the experiment has ended."""
    spec, release = manifest.experiment.spec, draft.release
    pods = {arm.revision: arm.replicas for arm in arms}
    split = Split(pins=tuple(arm.pin for arm in arms if arm.service and arm.replicas))
    target = Target(split, pods, pods, home="")
    move = approach(target, draft.scene)
    wait = None
    if move.waiting is None:
        release.reached_at = release.reached_at or draft.now
        wait = experiment_wait(analyses, draft, _slots(draft, manifest, arms), spec.duration)
    release.aborted = failure(analyses.follow(_slots(draft, manifest, arms)))
    if spec.terminate:
        release.aborted = "it was terminated before its verdict"
    if move.waiting is None:
        release.waiting_since = None
    elif is_overdue(draft, target, spec.progress_deadline_seconds):
        release.aborted = "its pods were not available within progressDeadlineSeconds"
    if not release.aborted and (message := move.waiting or (wait and wait.message)):
        return move, Phase.PAUSED if wait and wait.paused else Phase.PROGRESSING, message

    release.stage, delay = _ENDED, spec.scale_down_delay_seconds
    for revision in pods:
        draft.retire(revision, DEFAULT_DELAY if delay is None else delay)
    if release.aborted:
        draft.note(Happening.ABORTED, f"The experiment did not pass: {release.aborted}")
    else:
        draft.note(Happening.PROMOTED, "The experiment passed")
    return None


def _clear_away(draft: Draft) -> tuple[Move, Phase, str]:
    move = approach(Target(Split(), {}, {}, home=""), draft.scene)
    if draft.release.aborted:
        return move, Phase.DEGRADED, f"The experiment did not pass: {draft.release.aborted}"
    return move, Phase.HEALTHY, "The experiment passed"


def _arms(draft: Draft, spec: ExperimentSpec) -> list[Arm]:
    role = PodMetadata(labels={labels.EXPERIMENT: draft.release.id})
    arms = []
    for given in spec.templates:
        template = {**given.template, "metadata": with_role(given.template["metadata"], role)}
        arm = Arm(given.name, draft.release.id, template, given.selector, given.replicas)
        arms.append(with_service(arm, draft, given.service) if given.service else arm)
    return arms


def _slots(draft: Draft, manifest: ExperimentManifest, arms: list[Arm]) -> list[Slot]:
    spec = manifest.experiment.spec
    variables = experiment_variables(draft, arms, spec.duration)
    context = Context(manifest.experiment.to_obj(), variables=variables)
    shared = {
        field: getattr(spec, field)
        for field in ("dry_run", "measurement_retention", "analysis_run_metadata")
    }
    return [
        Slot(
            each.name,
            block_of(each).model_copy(update=shared),
            context,
            each.args,
            each.required_for_completion,
        )
        for each in spec.analyses
    ]
