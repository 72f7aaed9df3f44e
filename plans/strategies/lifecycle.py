"""How a release begins and ends: a new revision, an abort, a promotion."""

from plans import labels
from plans.pods.revisions import same_template
from plans.pods.templates import plain
from plans.release.draft import RolloutDraft
from plans.state.rollout import Happening


def follow_git(draft: RolloutDraft) -> None:
    """Start a release if the revision is new, and start it again if its steps were edited."""
    status = draft.status
    if status.undo and status.undo.over != draft.manifest.template_id:
        status.undo = None
    revision = status.undo.revision if status.undo else committed_revision(draft)
    steps = draft.manifest.steps_id
    if status.release and not 0 <= status.release.stage < len(draft.stages):
        status.release.stage, status.release.steps = 0, ""
    if status.release is None or status.release.revision != revision:
        start(draft, revision)
    elif draft.release.steps != steps:
        if draft.at_rest or draft.release.aborted or draft.release.skips_steps:
            draft.release.steps = steps
        else:
            held = draft.release.held
            start(draft, revision)
            draft.release.held = held
    if draft.release.skips_steps or draft.at_rest:
        draft.release.stage = len(draft.stages) - 1
    _watch_stable(draft)


def committed_revision(draft: RolloutDraft) -> str:
    """The id of Git's template. A ReplicaSet that was taken over keeps the id that it came with."""
    manifest, replica_sets = draft.manifest, draft.fleet.replica_sets
    if manifest.template_id in replica_sets:
        return manifest.template_id
    for each in sorted(replica_sets.values(), key=lambda each: (-each.size, -each.number)):
        noted = each.note(labels.TEMPLATE)
        if noted == manifest.template_id or (
            noted is None
            and not each.experiment
            and same_template(plain(each.obj), manifest.template)
        ):
            return each.revision
    return manifest.template_id


def start(draft: RolloutDraft, revision: str) -> None:
    status = draft.status
    skips_steps = _is_fast_rollback(draft, revision)
    # An aborted revision that was kept for inspection has been kept for long enough.
    for kept in [key for key, each in status.retiring.items() if each.delay is None]:
        del status.retiring[kept]
    release = draft.begin(revision, draft.manifest.steps_id)
    release.skips_steps = skips_steps
    release.stage = len(draft.stages) - 1 if skips_steps else 0
    if not draft.at_rest:
        draft.note(Happening.STARTED, f"Releasing revision {revision}")


def abort(draft: RolloutDraft, reason: str) -> None:
    release = draft.release
    if not release.aborted:
        release.aborted, release.held, release.skips_steps = reason, False, False
        release.stage, release.reached_at, release.waiting_since = 0, None, None
        draft.retire(release.revision, draft.abort_delay)
        draft.note(Happening.ABORTED, f"Aborted revision {release.revision}: {reason}")


def can_abort(draft: RolloutDraft) -> bool:
    """There must be a stable revision for the traffic to go back to."""
    return not (draft.at_rest or _has_left_stable(draft))


def promote(draft: RolloutDraft) -> None:
    """The new revision has been confirmed to have all the traffic, so it is now the stable one."""
    status, revision = draft.status, draft.release.revision
    if status.stable_revision and not draft.starts_afresh:
        draft.retire(status.stable_revision, draft.scale_down_delay)
        if "ping" in draft.manifest.wiring.backends:
            status.stable_backend = draft.canary_backend
    status.stable_revision, status.stable_down_since = revision, None
    draft.release.stage, draft.release.reached_at = len(draft.stages) - 1, None
    limit = draft.manifest.strategy.scale_down_delay_revision_limit
    if limit is not None:
        running = draft.fleet.replica_sets
        former = [each for each in status.retiring if each in running and running[each].promotion]
        for each in sorted(former, key=lambda each: -running[each].promotion)[limit:]:
            del status.retiring[each]
    draft.note(Happening.PROMOTED, f"Revision {revision} has all the traffic and is now stable")


def _is_fast_rollback(draft: RolloutDraft, revision: str) -> bool:
    """Going back to a revision that was stable a short while ago needs no steps."""
    replica_sets, status = draft.fleet.replica_sets, draft.status
    wanted = replica_sets.get(revision)
    if wanted is None or not wanted.promotion:
        return False
    if status.undo or (not draft.manifest.canary and revision in status.retiring):
        return not wanted.note(labels.ABORTED)
    window = draft.manifest.rollout.spec.rollback_window
    age = sum(each.promotion > wanted.promotion for each in replica_sets.values())
    return window is not None and age <= window.revisions


def _has_left_stable(draft: RolloutDraft) -> bool:
    """Whether there is no stable revision, or its Services have gone to the one replacing it."""
    stable, wanted = draft.status.stable_revision, draft.scene.ledger.wanted
    if stable is None or wanted is None or not draft.starts_afresh:
        return stable is None
    return wanted.names(draft.release.revision) and not wanted.names(stable)


def _watch_stable(draft: RolloutDraft) -> None:
    status, stable = draft.status, draft.status.stable_revision
    if stable is None or _has_left_stable(draft):
        return
    # By pod count, the last stage drains the stable revision on purpose.
    drained = draft.fleet.size(stable) == 0 and stable in draft.fleet.replica_sets
    if draft.fleet.ready(stable) or drained or not draft.scene.sizing.replicas:
        status.stable_down_since = None
    elif status.stable_down_since is None:
        status.stable_down_since = draft.now
