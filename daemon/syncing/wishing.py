"""From a commit's documents to wishes, within what the source is allowed."""

from collections.abc import Mapping
from dataclasses import replace

from daemon.cluster.indexes import AUTOSCALERS
from daemon.syncing.desired import Wishes
from daemon.syncing.manifests import Unusable, pods_of, retargeted
from daemon.syncing.scope import Scope
from daemon.syncing.sharing import Shared
from plans.analysis.resolve import named
from plans.manifests.bundle import Bundle
from plans.manifests.experiment import Experiment
from plans.manifests.rollout import Rollout
from plans.objects import (
    EXPERIMENT,
    ROLLOUT,
    SERVICE,
    Key,
    Obj,
)
from plans.release.manifest import ExperimentManifest, Manifest, RolloutManifest, analysis_blocks
from plans.state.rollout import state_key
from routers import registry
from routers.wiring import wiring_of


def wishes_of(
    bundle: Bundle,
    commit: str,
    scope: Scope,
    shared: Shared,
    earlier: Wishes,
    subject: str = "",
    author: str = "",
) -> Wishes:
    """Manifests that are unchanged since the earlier wishes are the same instances."""
    wishes = Wishes(earlier.source, commit, subject[:200], author[:200], held=bundle.held)
    for problem in bundle.problems:
        (wishes.warnings if problem.warning else wishes.errors).append(str(problem))
    wishes.defined = {_work_key(key) for key in bundle.documents}
    for key, fault in bundle.invalid.items():
        if key.kind in (ROLLOUT, EXPERIMENT):
            wishes.refusals[state_key(key)] = fault

    autoscaled = set()
    for key, obj in bundle.objects.items():
        if reason := scope.kind_refusal(key.kind) or scope.namespace_refusal(key):
            wishes.skipped.append(f"{key}: {reason}")
        elif key.kind in AUTOSCALERS and (scaler := retargeted(obj)):
            wishes.objects[key] = scaler
            autoscaled.add(ROLLOUT.key(key.namespace, scaler["spec"]["scaleTargetRef"].get("name")))
        else:
            wishes.objects[key] = obj

    templates = shared.with_own(bundle.templates)
    runnable: Mapping[Key, Rollout | Experiment] = {**bundle.rollouts, **bundle.experiments}
    for key, each in runnable.items():
        state, names = state_key(key), _names(each)
        for name in names:
            wishes.claimants.setdefault(name, []).append(state)
        try:
            for reason in filter(None, map(scope.namespace_refusal, (key, *names))):
                raise Unusable(reason)
            manifest = _manifest(
                each, wishes, templates, key in autoscaled, earlier.manifests.get(state)
            )
            wishes.manifests[state] = manifest
        except Unusable as error:
            wishes.refusals[state] = "{}:{}: {}".format(*bundle.origin(key), error)
            wishes.errors.append(wishes.refusals[state])
    return wishes


def _work_key(key: Key) -> Key:
    return state_key(key) if key.kind in (ROLLOUT, EXPERIMENT) else key


def _names(given: Rollout | Experiment) -> list[Key]:
    if isinstance(given, Experiment):
        return []
    namespace, reference = given.metadata.namespace, given.spec.workload_ref
    services = (SERVICE.key(namespace, name) for name in given.services)
    return [*services, *registry.names(given), *([reference.key(namespace)] if reference else [])]


def _manifest(
    given: Rollout | Experiment,
    wishes: Wishes,
    shared: Shared,
    autoscaled: bool,
    earlier: Manifest | None,
) -> Manifest:
    namespace, available = given.metadata.namespace, shared.templates
    keys = [key for block in analysis_blocks(given) for key in named(block, namespace, available)]
    for key in keys:
        if key in shared.disputed:
            raise Unusable(f"{key} is defined differently by two other sources")
        if key not in available:
            raise Unusable(f"{key} is not in any source")
    templates = {key: available[key] for key in sorted(keys)}
    common: Obj = {
        "source": wishes.source,
        "commit": earlier.commit if earlier else "",
        "templates": templates,
    }
    manifest: Manifest
    if isinstance(given, Experiment):
        manifest = ExperimentManifest(**common, experiment=given)
    else:
        reference = given.spec.workload_ref
        workload = wishes.objects.get(reference.key(namespace)) if reference else None
        # A workload outside Git is read from the cluster, in each pass.
        pods: Obj = {"template": {}, "selector": {}}
        if workload or not reference:
            pods = pods_of(given, workload, wishes.objects)
        if isinstance(earlier, RolloutManifest) and earlier.rollout is given:
            wiring = earlier.wiring
        else:
            wiring = wiring_of(given)
        manifest = RolloutManifest(
            **common, rollout=given, wiring=wiring, autoscaled=autoscaled, **pods
        )
    if earlier and manifest == earlier:
        return earlier
    return replace(manifest, commit=wishes.commit, subject=wishes.subject, author=wishes.author)
