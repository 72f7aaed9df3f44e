"""Taking a release as far as it can go in one pass."""

from dataclasses import dataclass
from datetime import timedelta

from plans.move.approach import Move, approach
from plans.move.target import Target
from plans.release import restarts
from plans.release.draft import DEFAULT_DELAY, Draft, RolloutDraft
from plans.strategies import lifecycle, targets
from plans.strategies.analyses import Analyses, Wait, clock_time, doubt_of, experiment_wait, failure
from plans.strategies.slots import all_slots, background_slot, stage_slots


@dataclass(frozen=True)
class Position:
    """Where the release has got to."""

    target: Target
    move: Move
    # Why it stays although the target has been reached, or although it has not.
    wait: Wait | None = None
    overdue: bool = False


def advance(draft: RolloutDraft, analyses: Analyses) -> Position:
    """Each turn of the loop moves toward one target, and ends a stage or the pass."""
    deadline = draft.manifest.rollout.spec.progress_deadline_seconds
    while True:
        if reason := failure(analyses.follow(all_slots(draft))):
            lifecycle.abort(draft, reason)
        elif _should_give_up(draft):
            lifecycle.abort(draft, "it made no progress within progressDeadlineSeconds")
        hold = _hold(draft, analyses)
        target = _target(draft)
        if hold:
            draft.release.waiting_since = None
            target = targets.held(draft, target)
            return Position(target, approach(target, draft.scene), hold)

        target = restarts.with_room(draft, target)
        move = approach(target, draft.scene)
        if move.waiting:
            return Position(target, move, overdue=is_overdue(draft, target, deadline))
        if draft.at_rest or draft.release.aborted:
            draft.release.waiting_since = None
            return Position(target, move)
        if draft.starts_afresh:
            lifecycle.promote(draft)
            continue

        draft.status.confirmed_weight = draft.status.wanted_weight = draft.stage.weight
        draft.release.reached_at = draft.release.reached_at or draft.now
        wait = _stage_wait(draft, analyses)
        if failure(analyses.follow(all_slots(draft))):
            continue
        if wait and wait.blocked:
            return Position(target, move, wait, is_overdue(draft, target, deadline))
        draft.release.waiting_since = None
        if wait:
            return Position(target, move, wait)
        _end_stage(draft, target)


def is_overdue(draft: Draft, target: Target, seconds: int) -> bool:
    """Whether a wait has outlasted its deadline. Only a new high in available pods renews it."""
    release, fleet = draft.release, draft.fleet
    deadline, available = timedelta(seconds=seconds), sum(map(fleet.available, target.ready))
    if release.waiting_since is None:
        release.waiting_since, release.most_available = draft.now, available
    # Noting a new high only when time is up, and not as each pod gets ready, saves many writes.
    if release.waiting_since + deadline <= draft.now and available > release.most_available:
        times = (pod.ready_since for each in target.ready for pod in fleet.ready(each))
        release.waiting_since = max(release.waiting_since, *filter(None, times))
        release.most_available = available
    return draft.scene.has_passed(release.waiting_since + deadline)


def _should_give_up(draft: RolloutDraft) -> bool:
    spec, release = draft.manifest.rollout.spec, draft.release
    if release.aborted or release.waiting_since is None or draft.at_rest or draft.starts_afresh:
        return False
    if not (spec.progress_deadline_abort or draft.stage.experiment) or spec.paused or release.held:
        return False
    return is_overdue(draft, _target(draft), spec.progress_deadline_seconds)


def _target(draft: RolloutDraft) -> Target:
    stable, release = draft.status.stable_revision, draft.release
    if stable and (draft.at_rest or release.aborted):
        return targets.resting(draft, stable)
    if stable is None or draft.starts_afresh:
        return targets.resting(draft, release.revision)
    return targets.staged(draft, stable, draft.stage)


def _hold(draft: RolloutDraft, analyses: Analyses) -> Wait | None:
    """What stops the release where it stands, whatever its stage."""
    if draft.at_rest or draft.release.aborted or draft.status.stable_revision is None:
        return None
    if draft.manifest.rollout.spec.paused:
        return Wait("Paused by spec.paused", paused=True)
    if draft.release.held:
        return Wait("Paused by an operator; resume to go on", paused=True)
    background = background_slot(draft)
    return doubt_of(analyses.find(background)) if background else None


def _stage_wait(draft: RolloutDraft, analyses: Analyses) -> Wait | None:
    """What the stage still waits for, now that its traffic is confirmed."""
    release, stage = draft.release, draft.stage
    background = background_slot(draft)
    if background and (blocked := analyses.keep_running(background)):
        return blocked
    if release.skips_steps or release.waived == release.stage:
        return None
    if stage.pause:
        if stage.pause.duration is None:
            return Wait("Paused until it is promoted", paused=True)
        assert release.reached_at
        end = release.reached_at + timedelta(seconds=stage.pause.duration)
        if not draft.scene.has_passed(end):
            return Wait(f"Paused until {clock_time(end)}", paused=True)
    if stage.analysis:
        return analyses.await_success(stage_slots(draft)[0])
    if stage.experiment:
        return experiment_wait(analyses, draft, stage_slots(draft), stage.experiment.duration)
    if stage.needs_verdict and background:
        return analyses.await_evidence(background, final=stage is draft.stages[-1])
    return None


def _end_stage(draft: RolloutDraft, target: Target) -> None:
    if experiment := draft.stage.experiment:
        delay = experiment.scale_down_delay_seconds
        for arm in target.arms:
            draft.retire(arm, DEFAULT_DELAY if delay is None else delay)
    if draft.stage is draft.stages[-1]:
        lifecycle.promote(draft)
    else:
        draft.release.stage += 1
        draft.release.reached_at = None
