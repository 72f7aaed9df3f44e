"""The working state of one pass: what was observed, and the status that is being written."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from plans.context.manifest import RolloutManifest
from plans.context.plan import Observed
from plans.context.requests import Reply, Request
from plans.context.stages import Stage, stages_of
from plans.move.approach import Move, approach
from plans.move.sizing import Sizing
from plans.move.target import MoveContext, Target
from plans.objects import Key, Obj
from plans.pods.ids import digest
from plans.pods.revisions import Revisions
from plans.state.policies import Group
from plans.state.record import Commit
from plans.state.rollout import Entry, EventReason, Release, Retirement, Status

DEFAULT_DELAY = 30
_JOURNAL_LENGTH = 60


@dataclass
class PassContext:
    key: Key
    observed: Observed
    status: Status
    now: datetime
    revisions: Revisions
    sizing: Sizing
    routed: bool = field(default=False, kw_only=True)

    @property
    def release(self) -> Release:
        assert self.status.release
        return self.status.release

    @property
    def move_context(self) -> MoveContext:
        observed, status = self.observed, self.status
        is_applied = observed.applied and not status.unwiring
        return MoveContext(
            now=self.now,
            revisions=self.revisions,
            sizing=self.sizing,
            routed=self.routed,
            ledger=status.traffic,
            retiring=status.retiring,
            workload=status.workload,
            deployments=observed.deployments,
            witnesses=observed.witnesses,
            applied=observed.status.traffic.serial if is_applied else None,
            fault=observed.fault,
            has_reached=bool(status.release and status.release.reached_at),
        )

    def move(self, target: Target) -> Move:
        move, status = approach(target, self.move_context), self.status
        status.traffic, status.retiring, status.workload = move.ledger, move.retiring, move.workload
        return move

    def begin(self, revision: str, steps: str, commit: Commit | None) -> Release:
        status, earlier = self.status, self.status.release
        id = digest([self.key.name, revision, earlier.id if earlier else "", self.now.isoformat()])
        status.release = Release(id=id, revision=revision, steps=steps, commit=commit)
        if earlier and earlier.revision == revision:
            status.release.approvals = earlier.approvals
        if group := earlier and earlier.group:
            status.release.group = Group(commits=group.commits, attempt=group.attempt + 1)
        if revision != status.current_revision:
            status.current_revision, status.confirmed_weight = revision, 0
        return status.release

    def retire(self, revision: str, delay: float | None) -> None:
        if delay != 0 and self.revisions.size(revision):
            self.status.retiring.setdefault(revision, Retirement(delay=delay))

    def note(self, type: EventReason, message: str, refusal: str | None = None) -> None:
        status = self.status
        entry = Entry(
            id=status.journal[-1].id + 1 if status.journal else 1,
            at=self.now,
            type=type,
            message=message,
            refusal=refusal,
            wanted_weight=status.wanted_weight,
            confirmed_weight=status.confirmed_weight,
        )
        status.journal = [*status.journal, entry][-_JOURNAL_LENGTH:]


@dataclass
class RolloutContext(PassContext):
    manifest: RolloutManifest
    # Git's manifest, while the routers and Services that it drops are still in use.
    next_manifest: RolloutManifest | None = None
    requests: dict[str, Request] = field(default_factory=dict)

    def ask(self, id: str, request: Request) -> Reply | None:
        """The last reply, if there has been one."""
        self.requests[id] = request
        return self.observed.reports.replies.get(id)

    def template_of(self, revision: str) -> Obj:
        live, saved = self.revisions.replica_sets, self.status.saved_revisions
        if revision in live:
            return dict(live[revision].obj["spec"]["template"])
        return saved[revision].template if revision in saved else self.manifest.template

    @cached_property
    def stages(self) -> list[Stage]:
        return stages_of(self.manifest.rollout)

    @property
    def stage(self) -> Stage:
        return self.stages[self.release.stage]

    @property
    def reached(self) -> Stage:
        """The last stage that this attempt has had confirmed, without what it waits for."""
        release = self.release
        last = [Stage(""), *self.stages][release.stage + bool(release.reached_at)]
        # Its steps may have been skipped.
        return replace(last, weight=min(last.weight, self.status.confirmed_weight), waits=())

    @property
    def at_rest(self) -> bool:
        return self.release.revision == self.status.stable_revision

    @property
    def starts_afresh(self) -> bool:
        """There is no stable revision to fall back on."""
        return self.status.stable_revision is None or self.release.replaces_stable

    @property
    def stable_backend(self) -> str:
        backends = self.manifest.wiring.backends
        recorded = self.status.stable_backend
        return recorded if recorded and recorded in backends else next(iter(backends), "")

    @property
    def canary_backend(self) -> str:
        names = self.manifest.wiring.backends
        return next((name for name in names if name != self.stable_backend), "")

    @property
    def scale_down_delay(self) -> int:
        """How long the former stable revision outstays its traffic."""
        canary, given = self.manifest.canary, self.manifest.strategy.scale_down_delay_seconds
        if canary and (canary.dynamic_stable_scale or not canary.traffic_routing):
            return 0
        return DEFAULT_DELAY if given is None else given

    @property
    def abort_delay(self) -> int | None:
        """The same for an aborted one. None keeps it until the next release."""
        canary, given = self.manifest.canary, self.manifest.strategy.abort_scale_down_delay_seconds
        if canary and not canary.traffic_routing:
            return 0
        if given is None:
            return 0 if canary and canary.dynamic_stable_scale else DEFAULT_DELAY
        return given or None
