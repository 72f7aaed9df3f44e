"""One pass over one key, for whichever of the served sources it belongs to."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from daemon.cluster.cache import Cache, View
from daemon.reconcilers.rollout import RolloutReconciler
from daemon.reconcilers.source import SourceReconciler
from daemon.reconcilers.urgent import is_urgent
from daemon.runtime.workqueue import Flow, Priority, Retry
from plans.context.plan import Change
from plans.errors import ApiError, Conflict, Deferred, Forbidden, Immutable
from plans.indexes import edited_by, editing
from plans.objects import ROLLOUT_STATE, Key, Obj
from plans.sync import reports
from plans.sync.applying import replacement
from plans.sync.objects import plan_object

# In a fight over an object, the most seconds between two repairs.
_LONGEST_WAIT = 120.0


def reconcile_rollout(
    key: Key, served: Sequence[SourceReconciler], view: View, rollouts: RolloutReconciler
) -> datetime | None:
    reachable = [each for each in served if not each.source.scope.namespace_refusal(key)]
    wanting = [each for each in reachable if key in each.desired_state.manifests]
    with _reporting(key, *wanting, clears=False):
        objections = {each: each.source.owner.rollout_objection(key, view) for each in wanting}
        mine = next((each for each in wanting if not objections[each]), None) or next(
            (each for each in reachable if each.desired_state.has(key, view)), None
        )
    for each in reachable:
        if each is not mine:
            each.note(key, objections.get(each))
    if mine is None:
        rollouts.forget(key)
        return None
    with _reporting(key, mine):
        desired_state = mine.desired_state
        try:
            return rollouts.reconcile(key, desired_state, view, mine.source.writer, mine.failures)
        finally:
            if key in desired_state.manifests:
                mine.apps.report(key, reports.of_rollout(key, desired_state, view.get(key)))


def reconcile_object(
    key: Key, served: Sequence[SourceReconciler], view: View, cache: Cache
) -> datetime | None:
    wake_at = None
    for each in served:
        with suppress(Forbidden), _reporting(key, each):
            desired_state, now = each.desired_state, datetime.now(UTC)
            plan = plan_object(key, desired_state, view, cache.view(), now)
            try:
                live = _write(plan.change, each, view) if plan.change else None
            except Deferred as deferred:
                due = now + timedelta(seconds=deferred.seconds)
                live, wake_at = plan.change and plan.change.live, min(due, plan.wake_at or due)
            if key in desired_state.objects:
                report = reports.of_object(key, desired_state, plan, live)
                each.apps.report(key, report)
                wake_at = wake_at or reports.next_look(key, report, now)
            each.note_wait(key, plan.waiting)
            wake_at = wake_at or plan.wake_at
    return wake_at


def _write(change: Change, source: SourceReconciler, view: View) -> Obj | None:
    writer = source.source.writer
    try:
        return writer.apply(change, longest_wait=_LONGEST_WAIT)
    except Immutable as refusal:
        assert change.live
        return writer.replace(change.live, replacement(change, refusal, source.desired_state, view))


def flow_of(key: Key, served: Sequence[SourceReconciler], cache: Cache) -> Flow:
    """Each source's Rollouts in a namespace are one flow, its other objects another."""
    source = next(
        (each.source.key.name for each in served if key in each.desired_state.defined), ""
    )
    is_rollout, state = key.kind == ROLLOUT_STATE, None
    with suppress(ApiError):
        # This runs in whichever thread has news, which must not wait for a first list.
        if is_rollout and cache.watches(*key[:2]):
            state = cache.view().get(key)
    priority = Priority.URGENT if is_urgent(state) else Priority.NORMAL
    shared = _shared_route(edited_by(state) if is_rollout else [key], cache)
    return Flow((source, key.namespace, is_rollout), priority, shared)


def _shared_route(written: Iterable[Key], cache: Cache) -> Key | None:
    """One that several Rollouts edit. Of patches planned at once, all but one would conflict."""
    states = cache.informers(ROLLOUT_STATE)
    return next((at for at in written if sum(each.count(editing(at)) for each in states) > 1), None)


@contextmanager
def _reporting(key: Key, *sources: SourceReconciler, clears: bool = True) -> Iterator[None]:
    """Tell the sources how a pass went. A conflict says nothing either way."""
    failure = None
    try:
        yield
    except Conflict:
        clears = False
        raise
    except Retry as retry:
        # Without a cause, it is the Rollout's own status that has the reason.
        failure = str(retry.__cause__ or "") or None
        raise
    except (ApiError, Forbidden) as error:
        failure = str(error) if str(key) in str(error) else f"{key}: {error}"
        raise
    except Exception:
        failure = f"{key}: its pass failed; see the daemon's log"
        raise
    finally:
        for each in sources if failure or clears else ():
            each.note(key, failure)
