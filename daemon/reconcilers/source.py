"""One source: fetch it, queue what it touches, prune what has left, and say how it went."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import product

import structlog

from daemon.cluster.cache import Cache, View
from daemon.cluster.cache import Scope as CacheScope
from daemon.cluster.writer import Writer
from daemon.reconcilers.apps import AppsReconciler
from daemon.reconcilers.events import Events
from daemon.reconcilers.rollout import RolloutReconciler
from daemon.runtime.workqueue import Batch, Flow, Priority, WorkQueue
from daemon.sources import SourceError
from daemon.sources.loader import Loader
from daemon.sources.settings import SourceSettings
from plans.context.plan import Change
from plans.errors import ApiError, Conflict, Forbidden
from plans.manifests.bundle import Bundle
from plans.objects import ROLLOUT_STATE, SOURCE_STATE, Key, Obj, key_of
from plans.state.source import SourceSpec, SourceStatus
from plans.sync import order, prune
from plans.sync.commit import desired_state_of
from plans.sync.desired import DesiredState
from plans.sync.ownership import Owner
from plans.sync.scope import Scope
from plans.sync.status import (
    Sync,
    by_arrival,
    status_after,
    with_apps,
    with_fights,
    with_kinds,
    with_settings,
    with_waits,
)
from plans.sync.templates import SharedTemplates
from routers import registry

log = structlog.get_logger()


@dataclass(frozen=True)
class SourceDeps:
    """What the daemon lends to each of its sources."""

    namespace: str
    cache: Cache
    queue: WorkQueue[Key]
    relists: WorkQueue[CacheScope]
    rollouts: RolloutReconciler
    events: Events
    # Analysis templates of all sources, and the way to say that this source's have changed.
    templates: Callable[[], SharedTemplates]
    share_templates: Callable[[], None]
    # What of the settings file is not in effect.
    settings_problem: Callable[[], str | None] = lambda: None


class Source:
    """What a replica keeps of a source, whether or not it holds the Lease."""

    def __init__(
        self, settings: SourceSettings, loader: Loader, writer: Writer, deps: SourceDeps
    ) -> None:
        self.settings, self.loader, self.writer, self.deps = settings, loader, writer, deps
        self.key = SOURCE_STATE.key(deps.namespace, settings.name)
        self.owner = Owner(deps.namespace, settings.name)
        self.scope = Scope(settings, deps.namespace)
        self.namespaces = settings.namespaces or ("",)
        self.synced_at: float | None = None
        # While it is suspended, the commit that it is not following.
        self.unfollowed: str | None = None

    def nothing(self) -> DesiredState:
        """Its desired state without a commit."""
        return DesiredState(self.owner.source, registry, installation=self.owner.installation)

    def states(self) -> list[Key]:
        view = self.deps.cache.view()
        return [key for key in self.named_states() if not self.owner.objection(view.get(key))]

    def named_states(self) -> list[Key]:
        """Found without being unpacked, so some may be another installation's."""
        view, name = self.deps.cache.view(), self.settings.name
        return [
            key for each in self.namespaces for key in view.applied_by(name, ROLLOUT_STATE, each)
        ]

    def read(self) -> str | None:
        """Why Git could not be read, if it could not."""
        loader = self.loader
        self.unfollowed = None
        earlier, parsed = loader.bundle, loader.files_parsed
        error = loader.load()
        if loader.commit and loader.bundle is not earlier:
            parsed = loader.files_parsed - parsed
            log.info("fetched", source=self.settings.name, commit=loader.commit.id, parsed=parsed)
            if loader.bundle.templates != earlier.templates:
                self.deps.share_templates()
        return error

    def look_at_tip(self) -> None:
        """Only so that a new commit can be told that it waits. Otherwise it would look green."""
        if self.settings.commit_status:
            with suppress(SourceError):
                self.unfollowed = self.loader.repository.fetch().id

    def report_commands(self, state: Obj) -> Obj:
        status = SourceStatus.of(state)
        if new := [c for c in SourceSpec.of(state).commands if c.id > status.handled_command]:
            self.deps.events.of_source(state, new)
            status.handled_command = max(each.id for each in new)
        return self.store(state, status)

    def wake(self) -> None:
        self.deps.cache.wake(self.key)

    def store(self, state: Obj, status: SourceStatus) -> Obj:
        """Only we write the status, so a conflict with a request is no reason to start again."""
        if status == SourceStatus.of(state):
            return state
        update = {"status": status.to_obj()}
        try:
            return self.writer.apply(Change(state, state | update), "status") or state
        except Conflict:
            fresh = self.deps.cache.fetch(self.key)
            if fresh is None or fresh["metadata"]["uid"] != state["metadata"]["uid"]:
                raise
            return self.writer.apply(Change(fresh, fresh | update), "status") or state


class SourceReconciler:
    """It lasts for one holding of the Lease, since another replica may apply a later commit.

    Workers read `desired_state`, which is replaced whole, and call `note`. The rest belongs to
    the source's own thread.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        # Without a commit, the last good manifests carry on by themselves.
        self.desired_state = source.nothing()
        self._deps = source.deps
        self.apps = AppsReconciler(
            source.key, source.settings.namespace, source.deps.cache, source.writer
        )
        # When an app has something to do, if nothing wakes the source before.
        self.wake_at: datetime | None = None
        self._lock = threading.Lock()
        self._failures: dict[Key, str] = {}
        self._waits: dict[Key, str] = {}
        self._logged: set[tuple[str, str]] = set()
        self._shared = SharedTemplates()
        self._bundle: Bundle | None = None
        self._committed_at: datetime | None = None
        self._ancestry: list[str] = []
        # The last sync to have read Git, to have queued its repeats, and to have ended.
        self._latest: Sync | None = None
        self._repeating: Sync | None = None
        self._answered: Sync | None = None
        # Each batch that is under way, with those that are to follow it.
        self._awaited: list[tuple[Batch, Iterator[Batch]]] = []
        self._turn = 0
        # What it reads of the cache, and since when a thorough sync needs that to be listed.
        self._scopes: set[CacheScope] = set()
        self._asked_at = time.monotonic()
        # None until the cluster has been searched for this desired state.
        self._left: prune.Leftovers | None = None

    @property
    def failures(self) -> dict[Key, str]:
        """Why each object, or a Rollout's state, could not be written."""
        with self._lock:
            return dict(sorted(self._failures.items(), key=lambda item: item[1]))

    def note(self, key: Key, failure: str | None) -> None:
        """A sync reports a failure that is still there at its end. A recovery is said at once."""
        failure = failure and self.desired_state.located(key, failure)
        with self._lock:
            former = self._failures.pop(key, None)
            if failure:
                self._failures[key] = failure
        if former and not failure:
            self.source.wake()
        for rollout in self.desired_state.dependents(key) if former != failure else ():
            self._deps.queue.add(rollout)

    def note_wait(self, key: Key, reason: str | None) -> None:
        """Why an object is not yet as Git has it. Like a failure, it is reported by a sync."""
        with self._lock:
            former = self._waits.pop(key, None)
            if reason:
                self._waits[key] = reason
        if former not in (None, reason):
            self.source.wake()

    def reconcile(self, state: Obj, asked: bool | None, view: View) -> bool:
        """Go as far as can be without waiting. Whether the status is now up to date.

        `asked` says whether a sync that is asked for is thorough. Git is read at once even
        while another is under way, so that a revert does not wait for passes that hang.
        """
        version, latest = (state["metadata"]["uid"], state["metadata"]["generation"]), self._latest
        if asked is not None or not latest or (latest.uid, latest.generation) != version:
            state = self._begin(state, bool(asked), view)
        if self.source.loader.repository.closed:
            return False  # cut short by a shutdown, so any request is left for the next holder
        self._advance_apps(state, view)
        awaited, self._awaited = self._awaited, []
        try:
            while awaited:
                self._await(*awaited.pop())
        except BaseException:
            self._awaited, self._repeating = self._awaited + awaited, None
            raise
        if self._awaited:
            return False
        sync, following = self._repeating, self._latest
        has_ended = sync is not None and (sync is following or sync is not self._answered)
        if sync and has_ended:
            state, self._answered = self._finish(sync, state, view), sync
        if following and following is not sync:
            self._repeating = following
            self._await(None, self._repeats(following, state))
        return has_ended

    def _begin(self, state: Obj, thorough: bool, view: View) -> Obj:
        source, metadata, spec = self.source, state["metadata"], SourceSpec.of(state)
        state, error = source.report_commands(state), None
        if self._latest:
            self._asked_at = time.monotonic()
        if spec.suspend:
            self._awaited = []
            self._adopt(source.nothing())
            source.look_at_tip()
        elif (error := source.read()) is None:
            source.synced_at = time.time()
        # Since this replica read its commit, another may have applied a later one.
        if not spec.suspend and (error is None or self.desired_state.commit):
            state = self._apply_commit(state, view)
        if self._repeating and (spec.suspend or self._repeating.uid != metadata["uid"]):
            self._repeating = None
        if self._latest and self._latest is not self._repeating:
            thorough |= self._latest.thorough
        answered = self._repeating.spec.sync_request if self._repeating else None
        thorough |= spec.sync_request != answered
        self._latest = Sync(
            metadata["uid"], metadata["generation"], spec, source.settings.url, thorough, error
        )
        if spec.suspend:
            self._repeating = self._latest
        return state

    def _apply_commit(self, state: Obj, view: View) -> Obj:
        source, earlier, shared = self.source, self.desired_state, self._deps.templates()
        now, commit = earlier, source.loader.commit
        assert commit
        # A commit renders anew when a remote comes back, or when the cluster's APIs change.
        bundle = source.loader.bundle
        if bundle is not self._bundle or (commit.id, shared) != (earlier.commit, self._shared):
            changes = source.loader.last_changes()
            now = desired_state_of(bundle, commit, source.scope, shared, earlier, changes)
        # Recorded before any is applied, so that none can be overlooked by a later prune.
        state = source.store(state, with_kinds(SourceStatus.of(state), now))
        if now is not earlier:
            now = self.apps.admit(now, state, self.failures, view)
            self._shared, self._committed_at, self._bundle = shared, commit.time, bundle
            ancestors = source.loader.repository.ancestry(commit.id)
            known = self._ancestry or SourceStatus.of(state).ancestry
            self._ancestry = by_arrival(ancestors, known)
            self._adopt(now)
            for waves in order.waves(earlier, now).values():
                self._await(None, (self._deps.queue.add_batch(w, source.wake) for w in waves if w))
        return state

    def _advance_apps(self, state: Obj, view: View) -> None:
        earlier, self.wake_at = self.desired_state, None
        if not earlier.commit:
            return
        progress = self.apps.reconcile(earlier, state, self.failures, view)
        self.wake_at = progress.wake_at
        if changed := order.newly_waiting(earlier.waiting, progress.waiting):
            self.desired_state, self._left = replace(earlier, waiting=progress.waiting), None
            self._await(self._deps.queue.add_batch(changed, self.source.wake), iter(()))

    def _adopt(self, desired_state: DesiredState) -> None:
        self.desired_state, self._left = desired_state, None
        with self._lock:
            self._failures = {k: v for k, v in self._failures.items() if k in desired_state.defined}

    def _await(self, batch: Batch | None, rest: Iterator[Batch]) -> None:
        """Start the next batch if this one is done. Each wakes the source when it is."""
        if not (batch and batch.remaining):
            batch = next(rest, None)
        if batch:
            self._awaited.append((batch, rest))

    def _repeats(self, sync: Sync, state: Obj) -> Iterator[Batch]:
        """They come after what the commit changed, so that it does not compete with the lists."""
        source, deps = self.source, self._deps
        self._turn += 1
        # It waits only for what it reads itself, so that another source's broken kind is no matter.
        kinds = ROLLOUT_STATE, *(each.key.kind for each in SourceStatus.of(state).kinds)
        self._scopes = deps.cache.read_by({*self.desired_state.defined, *source.named_states()})
        self._scopes.update(product(kinds, {"", *source.namespaces}), [source.key[:2]])
        stale = deps.cache.stale(self._scopes, self._asked_at if sync.thorough else 0)
        lists = deps.relists.add_batch(stale, source.wake) if stale else None
        for scope in set(deps.cache.take_due()).difference(stale):
            deps.relists.add(scope, keep_delay=True)
        if lists:
            yield lists
        if sync.thorough:
            self._left = None
        self._find_leftovers(state)
        desired_state = self.desired_state
        keys = order.rotation(desired_state, self._turn)
        if sync.thorough or not desired_state.commit:
            everything = *desired_state.objects, *desired_state.manifests, *source.states()
            keys = list(dict.fromkeys(everything))
        doubted = list(filter(deps.rollouts.disagrees, desired_state.manifests))
        for key in (*keys[-order.ROTATION :], *doubted):
            if key.kind == ROLLOUT_STATE:
                deps.rollouts.audit(key)
        yield deps.queue.add_batch(
            [*keys, *self.failures, *desired_state.removed, *doubted],
            source.wake,
            lambda _: Flow(source.settings.name, Priority.REPEAT),
        )

    def _find_leftovers(self, state: Obj) -> prune.Leftovers:
        source, earlier = self.source, self.desired_state
        moved_at = SourceStatus.of(state).superseded_at
        if self._left is None or self._left.objects or self._left.errors:
            self._left = prune.leftovers(
                earlier,
                source.scope.allowed(each.key.kind for each in SourceStatus.of(state).kinds),
                source.namespaces,
                self._deps.cache.view(),
                enabled=source.settings.prune,
                approved=SourceSpec.of(state).prune_approved,
                is_moving=bool(moved_at and datetime.now(UTC) < moved_at + prune.ROUTE_DELAY),
            )
        removed, is_moving = self._left.removed, self._left.is_moving
        if (removed, is_moving) != (earlier.removed, earlier.is_moving):
            self.desired_state = replace(earlier, removed=removed, is_moving=is_moving)
            for key in removed | earlier.removed:
                self._deps.queue.add(key)
        return self._left

    def _finish(self, sync: Sync, state: Obj, view: View) -> Obj:
        """It runs again whenever the source is woken, as by a leaving Rollout that has gone."""
        for key in self.desired_state.removed:
            view.get(key)
        left, writer = self._find_leftovers(state), self.source.writer
        failures = [*self.failures.values(), *view.list_errors(self._scopes)]
        before, now = SourceStatus.of(state), datetime.now(UTC)
        deletable = left.deletable(self._deps.cache.view(), refused=bool(failures))
        for obj in left.due(deletable, before.unused_since, now):
            try:
                writer.apply(Change(obj, None))
                del left.objects[key_of(obj)]
            except (ApiError, Conflict, Forbidden) as error:
                log.warning("cannot prune", error=str(error))
        now = datetime.now(UTC)
        status = status_after(
            sync, before, self.desired_state, self._committed_at, failures, left, now
        )
        for since in filter(None, (status.superseded_at, *status.unused_since.values())):
            if now < (due := since + prune.ROUTE_DELAY):
                self.wake_at = min(due, self.wake_at or due)
        if self.apps.progress and self.desired_state.commit:
            status = with_apps(status, before, self.apps.progress.apps, now)
            status.ancestry, status.unaccepted = (
                self._ancestry,
                self.apps.unaccepted(self.desired_state),
            )
        status = with_fights(status, before, writer.contested, now)
        status = with_settings(status, before, self._deps.settings_problem(), now)
        with self._lock:
            waits = {k: v for k, v in self._waits.items() if k in self.desired_state.objects}
        self._log(status)
        return self.source.store(state, with_waits(status, waits))

    def _log(self, status: SourceStatus) -> None:
        """Each remark of the status once, when it first appears."""
        remarks = {"error": status.errors, "warning": status.warnings}
        remarks |= {"skipped": status.skipped, "kept": status.kept}
        lines = [(label, line) for label, each in remarks.items() for line in each]
        for label, line in (each for each in lines if each not in self._logged):
            write = log.info if label == "kept" else log.warning
            write(f"sync {label}", source=self.source.settings.name, message=line)
        self._logged = set(lines)
