"""The changes that make ReplicaSets and pods what a pass has decided that they should be."""

from collections.abc import Iterator, Mapping, Sequence

import orjson

from plans import labels
from plans.api.fields import PodMetadata
from plans.api.rollout import CanaryStrategy
from plans.context.context import PassContext, RolloutContext
from plans.context.manifest import RolloutManifest
from plans.context.plan import Change
from plans.diff import holds
from plans.normal import without_nulls
from plans.objects import Obj, annotations_of, key_of
from plans.pods import ports, templates
from plans.pods.config import config_used
from plans.pods.owning import owned, replica_set
from plans.pods.revisions import ReplicaSet
from plans.pods.templates import NO_ROLE
from plans.state.rollout import Reference, SavedRevision
from plans.strategies.arms import Arm
from plans.strategies.lifecycle import committed_revision

# A larger template is not saved, as the state would grow too large to store.
_MOST_SAVED_BYTES = 256 * 1024


def saved_revisions(ctx: RolloutContext) -> dict[str, SavedRevision]:
    """The revisions that may get traffic and that could not be made again from the manifest."""
    status, saved = ctx.status, {}
    for revision in sorted({status.stable_revision or "", ctx.release.revision}):
        if revision == ctx.manifest.template_id:
            continue
        if known := status.saved_revisions.get(revision):
            saved[revision] = known
        elif found := _to_save(ctx, revision):
            saved[revision] = found
    return saved


def _to_save(ctx: RolloutContext, revision: str) -> SavedRevision | None:
    accepted, live = ctx.observed.accepted, ctx.revisions.replica_sets.get(revision)
    if live:
        is_committed = revision == committed_revision(ctx)
        saved = SavedRevision(
            template=templates.plain(live.obj),
            template_id=ctx.manifest.template_id if is_committed else live.note(labels.TEMPLATE),
            number=live.number,
            target_ports=live.note(labels.TARGET_PORTS),
        )
    elif isinstance(accepted, RolloutManifest) and accepted.template_id == revision:
        saved = SavedRevision(template=accepted.template, template_id=revision)
    else:
        return None
    copies = config_used(saved.template, ctx.key.namespace) & {
        *map(key_of, ctx.observed.config_copies)
    }
    saved.config_copies = [Reference.to(each) for each in sorted(copies)]
    return saved if len(orjson.dumps(saved.template)) <= _MOST_SAVED_BYTES else None


def rollout_changes(ctx: RolloutContext, sizes: Mapping[str, int]) -> Iterator[Change]:
    manifest, revisions, committed = ctx.manifest, ctx.revisions, committed_revision(ctx)
    yield from _config_changes(ctx)
    makeable = {committed: SavedRevision(template=manifest.template), **ctx.status.saved_revisions}
    for revision in sorted(sizes.keys() & makeable.keys() - revisions.replica_sets.keys()):
        saved = makeable[revision]
        created = replica_set(ctx.key, revision, saved.template, manifest.selector)
        notes = {
            labels.NUMBER: str(saved.number),
            labels.TEMPLATE: saved.template_id,
            labels.TARGET_PORTS: saved.target_ports,
        }
        created["metadata"]["annotations"] = notes
        yield Change(None, _wanted(ctx, ReplicaSet(created), sizes[revision], committed))
    expired = _expired(ctx, sizes, committed)
    for revision, each in revisions.replica_sets.items():
        if revision in expired:
            yield Change(each.obj, None)
        elif not each.experiment:
            wanted = _wanted(ctx, each, sizes[revision], committed)
            relabelled = list(_pod_changes(ctx, each, wanted))
            yield from relabelled
            if relabelled:
                # The note of the former role stays until no pod has it.
                roles = templates.role_of(each.obj), _role(ctx, revision)
                both = PodMetadata(
                    labels=roles[0].labels | roles[1].labels,
                    annotations=roles[0].annotations | roles[1].annotations,
                )
                wanted["metadata"]["annotations"] |= _role_note(both)
            if wanted != each.obj:
                yield Change(each.obj, wanted)


def arm_changes(
    ctx: PassContext, arms: Sequence[Arm], sizes: Mapping[str, int]
) -> Iterator[Change]:
    """An arm's ReplicaSet is deleted instead of being drained."""
    for arm in arms:
        if sizes.get(arm.revision) and arm.revision not in ctx.revisions.replica_sets:
            created = replica_set(ctx.key, arm.revision, arm.template, arm.selector)
            created["metadata"]["labels"][labels.EXPERIMENT] = arm.experiment
            yield Change(None, _sized(ctx, created, sizes[arm.revision], arm.min_ready_seconds))
    for revision, each in ctx.revisions.replica_sets.items():
        if each.experiment:
            size, seconds = sizes[revision], each.obj["spec"].get("minReadySeconds", 0)
            yield Change(each.obj, _sized(ctx, each.obj, size, seconds) if size else None)


def _sized(ctx: PassContext, obj: Obj, size: int, min_ready_seconds: int) -> Obj:
    wanted = owned(obj, ctx.key, ctx.observed.owner)
    wanted["metadata"]["annotations"][labels.INSTALLATION] = ctx.observed.installation
    wanted["spec"] = {**obj["spec"], "replicas": size}
    wanted["spec"].pop("minReadySeconds", None)
    if min_ready_seconds:
        wanted["spec"]["minReadySeconds"] = min_ready_seconds
    return wanted


def _wanted(ctx: RolloutContext, live: ReplicaSet, size: int, committed: str) -> Obj:
    manifest, revision = ctx.manifest, live.revision
    wanted = _sized(ctx, live.obj, size, manifest.rollout.spec.min_ready_seconds)
    notes = annotations_of(wanted) | _marks(ctx, live, committed)
    if size:
        template = templates.plain(live.obj)
        if revision == committed and not holds(template, without_nulls(manifest.template)):
            template = without_nulls(manifest.template)
        role, repel = _role(ctx, revision), _anti_affinity(ctx, live)
        wanted["spec"]["template"] = templates.decorated(template, revision, role, repel)
        notes |= {labels.ROLE_METADATA: "", labels.ARGO_ROLE_METADATA: "", **_role_note(role)}
    wanted["metadata"]["annotations"] = {key: value for key, value in notes.items() if value}
    return wanted


def _marks(ctx: RolloutContext, live: ReplicaSet, committed: str) -> dict[str, str]:
    """What must survive the loss of the RolloutState. An empty value removes the annotation."""
    status, revision = ctx.status, live.revision
    others = [each for each in ctx.revisions.replica_sets.values() if each.revision != revision]
    marks = {labels.PAUSED: "", labels.REPLACES: ""}
    if revision == committed:
        marks[labels.TEMPLATE] = ctx.manifest.template_id
        marks |= _ports_mark(ctx.manifest, live)
        marks[labels.UNDONE_TO] = status.undo.revision if status.undo else ""
    if revision == ctx.release.revision:
        if not ctx.at_rest:
            marks[labels.REPLACES] = status.stable_revision or ""
        marks[labels.ABORTED] = ctx.release.aborted or ""
        marks[labels.PAUSED] = "true" if ctx.release.held else ""
        commit = ctx.release.commit.id if ctx.release.commit else status.commit
        marks[labels.COMMIT] = live.note(labels.COMMIT) or commit
        latest = max((each.number for each in others), default=0)
        marks[labels.NUMBER] = str(max(live.number, latest + 1))
    if revision == status.stable_revision:
        latest = max((each.promotion for each in others), default=0)
        marks[labels.PROMOTION] = str(max(live.promotion, latest + 1))
        if not status.unwiring:
            marks[labels.STRATEGY] = ctx.manifest.rollout.spec.strategy.model_dump_json(
                by_alias=True, exclude_defaults=True, exclude={"canary": {"steps"}}
            )
    return marks


def _ports_mark(manifest: RolloutManifest, live: ReplicaSet) -> dict[str, str]:
    noted, given = ports.noted_on(live.obj), manifest.target_ports
    is_refused = any(ports.unserved(given[s], noted.get(s, ()), manifest.template) for s in given)
    # The API server sorts the keys of a stored manifest, which must give the same text.
    text = orjson.dumps(given, option=orjson.OPT_SORT_KEYS).decode()
    return {} if is_refused or not given else {labels.TARGET_PORTS: text}


def _roles(ctx: RolloutContext) -> tuple[PodMetadata, PodMetadata]:
    strategy = ctx.manifest.strategy
    if isinstance(strategy, CanaryStrategy):
        serving, trial = strategy.stable_metadata, strategy.canary_metadata
    else:
        serving, trial = strategy.active_metadata, strategy.preview_metadata
    return serving or NO_ROLE, trial or NO_ROLE


def _role(ctx: RolloutContext, revision: str) -> PodMetadata:
    serving, trial = _roles(ctx)
    leader, wanted = ctx.status.stable_revision, ctx.status.traffic.wanted
    if wanted and wanted.backends and not ctx.manifest.canary:
        leader = wanted.backends[0].revision
    if revision == (leader or ctx.release.revision):
        return serving
    return trial if revision == ctx.release.revision else NO_ROLE


def _role_note(role: PodMetadata) -> dict[str, str]:
    return {labels.ROLE_METADATA: role.model_dump_json()} if role != NO_ROLE else {}


def _anti_affinity(ctx: RolloutContext, live: ReplicaSet) -> Obj | None:
    rule, stable = ctx.manifest.strategy.anti_affinity, ctx.status.stable_revision
    if rule and stable and live.revision == ctx.release.revision != stable:
        return templates.repelling(rule, ctx.key.namespace, stable)
    return templates.repelled_by(live.obj) if rule else None


def _pod_changes(ctx: RolloutContext, live: ReplicaSet, wanted: Obj) -> Iterator[Change]:
    """Running pods take their role's metadata from the template, and lose every other role's."""
    roles = (*_roles(ctx), templates.role_of(live.obj))
    source = wanted["spec"]["template"]["metadata"]
    for pod in live.pods if wanted["spec"]["replicas"] else ():
        metadata = dict(pod.obj["metadata"])
        for field in ("labels", "annotations"):
            keys = {key for role in roles for key in getattr(role, field)}
            present, given = metadata.get(field, {}), source.get(field, {})
            entries = {key: value for key, value in present.items() if key not in keys}
            entries |= {key: given[key] for key in keys & given.keys()}
            if entries != present:
                metadata[field] = entries
        if metadata != pod.obj["metadata"] and not pod.leaving:
            yield Change(pod.obj, {**pod.obj, "metadata": metadata})


def _expired(ctx: RolloutContext, sizes: Mapping[str, int], committed: str) -> set[str]:
    """Empty ReplicaSets beyond `revisionHistoryLimit`."""
    needed = {committed, ctx.release.revision, ctx.status.stable_revision}
    old = [
        each
        for revision, each in ctx.revisions.replica_sets.items()
        if revision not in needed and not each.experiment
    ]
    old.sort(key=lambda each: -each.number)
    return {
        each.revision
        for each in old[ctx.manifest.rollout.spec.revision_history_limit :]
        if not (each.size or each.pods or sizes[each.revision])
    }


def _config_changes(ctx: RolloutContext) -> Iterator[Change]:
    """A copy of tracked config lasts as long as a revision that uses it."""
    key, owner = ctx.key, ctx.observed.owner
    present = {key_of(obj): obj for obj in ctx.observed.config_copies}
    for copy in ctx.manifest.config_copies:
        if key_of(copy) not in present:
            yield Change(None, owned(copy, key, owner))
    if present:
        needed = [each.obj["spec"]["template"] for each in ctx.revisions.replica_sets.values()]
        needed += (
            ctx.manifest.template,
            *(r.template for r in ctx.status.saved_revisions.values()),
        )
        used = {each for template in needed for each in config_used(template, key.namespace)}
        for each, obj in present.items():
            yield Change(obj, owned(obj, key, owner) if each in used else None)
