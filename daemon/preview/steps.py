"""The steps that a release has ahead of it, from the targets that the daemon would move to."""

from collections.abc import Iterator

from daemon.preview.forecast import Step
from plans.move.target import Target
from plans.release.draft import RolloutDraft
from plans.strategies import targets
from plans.strategies.arms import arms_of_step
from plans.strategies.stages import step_count


def steps_of(draft: RolloutDraft, first: int) -> Iterator[Step]:
    stable, release = draft.status.stable_revision, draft.release
    if stable is None or draft.starts_afresh or draft.at_rest:
        title = "return to stable" if draft.at_rest else "start, with no steps"
        yield _step(draft, None, title, targets.resting(draft, release.revision), gated=True)
        return
    count, canary = step_count(draft.manifest.rollout), draft.manifest.canary
    earlier = targets.resting(draft, stable)
    for index, stage in list(enumerate(draft.stages))[first:]:
        if canary and index == count and not canary.analysis:
            continue  # it only awaits the background analysis
        release.stage = index
        target = targets.staged(draft, stable, stage)
        gated = target.split != earlier.split or (
            target.budget is not None and target.pods != earlier.pods
        )
        yield _step(draft, index if index < count else None, stage.title, target, gated)
        earlier = target


def _step(draft: RolloutDraft, index: int | None, title: str, target: Target, gated: bool) -> Step:
    roles = {draft.release.revision: "new", draft.status.stable_revision: "stable"}
    experiment = draft.stage.experiment if target.arms else None
    arms = arms_of_step(draft, experiment) if experiment else []
    names = {arm.revision: arm.name for arm in arms} | roles
    pods = {names[revision]: count for revision, count in target.pods.items()}
    if draft.manifest.wiring.routed:
        weights = {
            names.get(each.revision, each.name) if each.extra else each.name: each.weight
            for each in target.split.backends
        }
    elif target.budget:
        serving = sum(count for role, count in pods.items() if role in roles.values()) or 1
        weights = {r: round(100 * n / serving) for r, n in pods.items() if r in roles.values()}
    else:
        weights = {roles[each]: target.split.weight_of(each) for each in target.pods}
    return Step(index=index, title=title, pods=pods, weights=weights, gated=gated)
