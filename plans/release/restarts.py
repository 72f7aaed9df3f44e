"""Restarting pods by eviction, so that disruption budgets hold."""

from collections.abc import Mapping
from dataclasses import replace

from plans.manifests.fields import resolve
from plans.move.target import Target
from plans.objects import Obj
from plans.pods.fleet import Pod
from plans.release.draft import RolloutDraft


def is_restarting(draft: RolloutDraft) -> bool:
    asked = draft.status.restart_at
    return bool(_old_pods(draft) or (asked and asked > draft.now))


def with_room(draft: RolloutDraft, target: Target) -> Target:
    """A revision that can spare no pod gets one more until it has been restarted."""
    sizes = ((each, target.pods.get(each, 0)) for each in _old_pods(draft))
    tight = frozenset(each for each, size in sizes if 0 < size == _kept(draft, size))
    if not tight:
        return target
    pods = {each: size + (each in tight) for each, size in target.pods.items()}
    budget = target.budget and replace(
        target.budget, most_pods=target.budget.most_pods + len(tight)
    )
    return replace(target, pods=pods, budget=budget, surged=tight)


def evictions(draft: RolloutDraft, target: Target, sizes: Mapping[str, int]) -> list[Obj]:
    chosen: list[Pod] = []
    for revision, old in _old_pods(draft).items():
        if size := sizes.get(revision, 0):
            kept = _kept(draft, size - (revision in target.surged))
            # A ReplicaSet that is shrinking in this pass has already given up its spare pods.
            available = draft.fleet.available(revision) - max(0, draft.fleet.size(revision) - size)
            chosen += (pod for pod in old if not pod.ready_since)
            chosen += [pod for pod in old if pod.ready_since][: max(0, available - kept)]
    return [pod.obj for pod in chosen]


def _kept(draft: RolloutDraft, size: int) -> int:
    return max(1, size - resolve(draft.manifest.strategy.max_unavailable, size, round_up=False))


def _old_pods(draft: RolloutDraft) -> dict[str, list[Pod]]:
    """Of the stable and the current revision. The others are on their way out anyway."""
    times = (draft.manifest.rollout.spec.restart_at, draft.status.restart_at)
    moment = max((each for each in times if each and draft.scene.has_passed(each)), default=None)
    old: dict[str, list[Pod]] = {}
    for revision in {draft.status.stable_revision or "", draft.release.revision} if moment else ():
        for pod in sorted(draft.fleet.pods(revision), key=lambda pod: pod.name):
            if moment and pod.created_at < moment and not pod.leaving:
                old.setdefault(revision, []).append(pod)
    return dict(sorted(old.items()))
