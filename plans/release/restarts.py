"""Restarting pods by eviction, so that disruption budgets hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from plans.manifests.fields import resolve
from plans.objects import Obj
from plans.release.draft import RolloutDraft


@dataclass
class Restart:
    evictions: list[Obj] = field(default_factory=list)
    # Revisions that need one more pod before they can spare any.
    surge: set[str] = field(default_factory=set)
    in_progress: bool = False


def restart(draft: RolloutDraft, sizes: Mapping[str, int]) -> Restart:
    result = Restart()
    times = (draft.manifest.rollout.spec.restart_at, draft.status.restart_at)
    moment = max(filter(None, times), default=None)
    if moment is None:
        return result
    result.in_progress = not draft.scene.has_passed(moment) and moment == draft.status.restart_at
    if moment > draft.now:
        return result
    for revision in dict.fromkeys((draft.status.stable_revision or "", draft.release.revision)):
        size = sizes.get(revision, 0)
        pods = [pod for pod in draft.fleet.pods(revision) if not pod.leaving]
        old = [pod for pod in pods if pod.created_at < moment]
        if not (size and old):
            continue
        result.in_progress = True
        keep = max(1, size - resolve(draft.manifest.strategy.max_unavailable, size, round_up=False))
        if keep == size:
            result.surge.add(revision)
        spare = max(0, draft.fleet.available(revision) - keep)
        unready = [pod for pod in old if not pod.ready_since]
        ready = sorted((pod for pod in old if pod.ready_since), key=lambda pod: pod.name)
        result.evictions += (pod.obj for pod in (*unready, *ready[:spare]))
    return result
