"""Which analyses a release has at its present stage, and what their arguments can refer to."""

from plans.analysis.resolve import Context
from plans.release.draft import RolloutDraft
from plans.release.manifest import block_of
from plans.strategies.analyses import Slot, experiment_variables
from plans.strategies.arms import arms_of_step


def background_slot(draft: RolloutDraft) -> Slot | None:
    canary, release = draft.manifest.canary, draft.release
    if not (canary and canary.analysis and _is_analysed(draft)):
        return None
    if release.stage < min(canary.analysis.starting_step, len(draft.stages) - 2):
        return None
    return Slot(release.background, canary.analysis, _context(draft))


def stage_slots(draft: RolloutDraft) -> list[Slot]:
    if not _is_analysed(draft):
        return []
    stage, name = draft.stage, f"step-{draft.release.stage}"
    if stage.analysis:
        return [Slot(name, stage.analysis, _context(draft))]
    if not (experiment := stage.experiment):
        return []
    arms = arms_of_step(draft, experiment)
    hashes = dict(_context(draft).hashes)
    for arm, template in zip(arms, experiment.templates, strict=True):
        hashes["Baseline" if template.spec_ref == "stable" else "Canary"] = arm.revision
    variables = experiment_variables(draft, arms, experiment.duration)
    context = Context(_context(draft).rollout, hashes, variables)
    shared = {
        "dry_run": experiment.dry_run,
        "analysis_run_metadata": experiment.analysis_run_metadata,
    }
    return [
        Slot(
            f"{name}-{each.name}",
            block_of(each).model_copy(update={"args": each.args, **shared}),
            context,
            required=each.required_for_completion,
        )
        for each in experiment.analyses
    ]


def all_slots(draft: RolloutDraft) -> list[Slot]:
    return [*filter(None, [background_slot(draft)]), *stage_slots(draft)]


def _is_analysed(draft: RolloutDraft) -> bool:
    release = draft.release
    return not (draft.at_rest or draft.starts_afresh or release.aborted or release.skips_steps)


def _context(draft: RolloutDraft) -> Context:
    hashes = {"Stable": draft.status.stable_revision or "", "Latest": draft.release.revision}
    status = {"stableRS": hashes["Stable"], "currentPodHash": hashes["Latest"]}
    return Context({**draft.manifest.rollout.to_obj(), "status": status}, hashes)
