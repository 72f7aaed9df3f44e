"""A source's apps: hear how healthy their objects are, run their hooks, and let waves go."""

import threading
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import structlog

from daemon.cluster.cache import Cache, View
from daemon.cluster.writer import Writer
from plans.context.plan import Change
from plans.errors import ApiError, Conflict, Forbidden
from plans.objects import Key, Obj
from plans.state.source import SourceSpec, SourceStatus
from plans.sync import adoption
from plans.sync.desired import DesiredState
from plans.sync.progress import Inputs, Progress, plan_apps
from plans.sync.reports import Report
from plans.sync.runs import record_key

_MOST_ROUNDS = 50
_AFTER_CONFLICT, _AFTER_FAILURE = timedelta(seconds=0.5), timedelta(seconds=5)

log = structlog.get_logger()


class AppsReconciler:
    """It lasts for one holding of the Lease. Workers call `report`; the rest is the source's."""

    def __init__(self, source: Key, namespace: str, cache: Cache, writer: Writer) -> None:
        # None until Git has been read.
        self.progress: Progress | None = None
        self._source, self._namespace = source, namespace
        self._cache, self._writer = cache, writer
        self._lock = threading.Lock()
        self._reports: dict[Key, Report] = {}
        # Whether a report is newer than the last plan, and whether another plan is sure to come.
        self._has_news = self._is_booked = False
        self._failures: dict[Key, str] = {}
        self._retry_at: dict[Key, datetime] = {}
        # The records that have been read past the cache, since another replica last wrote them.
        self._refreshed: set[str] = set()
        self._unread: set[str] = set()

    def report(self, key: Key, report: Report) -> None:
        with self._lock:
            former, self._reports[key] = self._reports.get(key), report
            self._has_news |= former != report
            wakes = self._has_news and not self._is_booked
            self._is_booked |= wakes
        if wakes:
            self._cache.wake(self._source)

    def unaccepted(self, desired_state: DesiredState) -> list[str]:
        """The Rollouts whose status is not yet about this commit."""
        with self._lock:
            reports = dict(self._reports)
        keys = desired_state.manifests.keys() | desired_state.refusals.keys()
        current = ((key, Report.current(key, desired_state, reports.get(key))) for key in keys)
        return sorted(key.path for key, report in current if not report.is_taken)

    def admit(
        self, desired_state: DesiredState, state: Obj, failures: dict[Key, str], view: View
    ) -> DesiredState:
        """A new desired state, with what must wait. No worker may see it before this."""
        with self._lock:
            self._reports = {k: v for k, v in self._reports.items() if k in desired_state.defined}
        self._retry_at = {}
        progress = self.progress = self._plan(desired_state, state, failures, view)
        adopted = (desired_state.apps[each.name] for each in progress.apps if each.adopted)
        states = self._cache.view()
        pinned = {
            key for app in adopted for key in adoption.rendered_anew(app, desired_state, states)
        }
        warnings = [
            f"Rollout {key.path} is now rendered with other pods; they wait for a change to its app"
            for key in sorted(pinned)
        ]
        return replace(
            desired_state,
            waiting=progress.waiting,
            pinned=frozenset(pinned),
            warnings=[*desired_state.warnings, *warnings],
        )

    def reconcile(
        self, desired_state: DesiredState, state: Obj, failures: dict[Key, str], view: View
    ) -> Progress:
        """Plan and write, until there is nothing left that may be written now."""
        with self._lock:
            had_news = self._is_booked = self._has_news
            self._has_news = False
        made: list[Change] = []
        began = time.thread_time()
        for _ in range(_MOST_ROUNDS):
            progress = self.progress = self._plan(desired_state, state, failures, view)
            now = datetime.now(UTC)
            due = [
                each
                for each in progress.changes
                if self._retry_at.get(each.key, now) <= now and each not in made
                if self._place(each.key) not in self._unread
            ]
            if not due:
                break
            for change in due:
                self._write(change)
            made += due
        unmade = {each.key for each in progress.changes}
        self._failures = {key: each for key, each in self._failures.items() if key in unmade}
        self._retry_at = {key: each for key, each in self._retry_at.items() if key in unmade}
        moments = [max(self._retry_at.get(key, now), now + _AFTER_CONFLICT) for key in unmade]
        if had_news:
            # While a fleet reports, planning takes no more than a fortieth of a core.
            moments.append(now + timedelta(seconds=40 * (time.thread_time() - began)))
        progress.wake_at = min(filter(None, [progress.wake_at, *moments]), default=None)
        return progress

    def _plan(
        self, desired_state: DesiredState, state: Obj, failures: dict[Key, str], view: View
    ) -> Progress:
        self._refresh(desired_state, view)
        status = SourceStatus.of(state)
        if self.progress:
            status.apps = self.progress.apps
        with self._lock:
            reports = dict(self._reports)
        inputs = Inputs(
            self._source,
            self._namespace,
            desired_state,
            status,
            SourceSpec.of(state).retry_runs,
            reports,
            failures | {k: desired_state.located(k, each) for k, each in self._failures.items()},
            view,
            self._cache.view(),
            datetime.now(UTC),
        )
        return plan_apps(inputs)

    def _refresh(self, desired_state: DesiredState, view: View) -> None:
        """A record that is out of date could have a hook run twice."""
        tasks = (task for app in desired_state.apps.values() for task in app.tasks)
        self._unread = {self._place(task.key) for task in tasks} - self._refreshed
        for namespace in sorted(self._unread):
            key = record_key(self._source, namespace)
            with suppress(ApiError):
                view.get(key)
                if record := self._cache.fetch(key):
                    self._cache.note(record)
                self._refreshed.add(namespace)
                self._unread.remove(namespace)

    def _place(self, key: Key) -> str:
        return key.namespace or self._namespace

    def _write(self, change: Change) -> None:
        self._failures.pop(change.key, None)
        try:
            self._writer.apply(change)
        except Conflict:
            self._retry_at[change.key] = datetime.now(UTC) + _AFTER_CONFLICT
        except (ApiError, Forbidden) as error:
            log.warning("a write failed", object=str(change.key), error=str(error))
            # With no answer, it may have been made, and is no fault of the app's.
            is_refused = isinstance(error, Forbidden) or error.status not in (0, 429)
            if is_refused:
                self._failures[change.key] = str(error)
            pause = _AFTER_FAILURE if is_refused else _AFTER_CONFLICT
            self._retry_at[change.key] = datetime.now(UTC) + pause
