"""One pass over one Rollout or Experiment: observe, plan, record, apply."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any, cast

import structlog

from daemon.cluster.cache import View
from daemon.cluster.writer import Writer
from daemon.reconcilers.measurements import Measurements
from daemon.reconcilers.requests import PolicyRequests
from daemon.reconcilers.witnesses import WitnessPoller
from daemon.runtime.workqueue import Retry
from plans.context.plan import Change, Plan, Reports
from plans.errors import ApiError, Conflict, Deferred, Forbidden
from plans.fights import CONTESTED
from plans.objects import Key, Obj
from plans.planner.passes import plan_pass
from plans.state.rollout import Status
from plans.sync.desired import DesiredState
from plans.sync.status import new_state
from routers.base import Router

# Told of each status that is recorded, with the one before it.
Listener = Callable[[Obj, Status, Status], None]
# Weights, selectors and pods carry traffic, so even in a fight their repair waits no longer.
_LONGEST_WAIT = 1.0
# Nothing tells us that a fight has ended.
_PEACE_CHECK = 60.0

log = structlog.get_logger()


class RolloutReconciler:
    def __init__(
        self,
        poller: WitnessPoller,
        measurements: Measurements,
        requests: PolicyRequests,
        clock: Callable[[], datetime],
        wake: Callable[[Key], None],
    ) -> None:
        self.listeners: list[Listener] = []
        self.poller = poller
        self._measurements = measurements
        self.requests = requests
        self._clock = clock
        self._wake = wake
        self._failures: dict[Key, str] = {}
        self._audits_due: set[Key] = set()

    def reconcile(
        self,
        key: Key,
        desired_state: DesiredState,
        view: View,
        writer: Writer,
        failures: Mapping[Key, str] = {},
    ) -> datetime | None:
        """`failures` says why objects of the source could not be applied."""
        state = view.get(key)
        if objection := desired_state.owner.objection(state):
            raise Conflict(objection)
        reports = Reports(
            witnesses=partial(self.poller.state, key),
            disagreement=self.poller.disagreement(key),
            measurements=self._measurements.results(key),
            replies=self.requests.replies(key),
            verifies_names=cache(partial(self.requests.verifies_names, key)),
            failure=self._failures.get(key),
            unapplied=next(
                (why for each, why in failures.items() if key in desired_state.dependents(each)),
                None,
            ),
            is_needed=writer.is_needed,
            contested=writer.contested,
        )
        planned = partial(plan_pass, key, state, desired_state, view, now=self._clock())
        if (plan := planned(reports)) is None:
            self.forget(key)
            return None
        try:
            recorded = self._record(key, state, desired_state, plan, writer)
        except ApiError as error:
            before = plan.observed.status.manifest
            if error.status in (0, 429) or before in (None, plan.status.manifest):
                raise
            # It may be the new manifest that cannot be stored, which must not hold up an abort.
            plan = planned(replace(reports, unstorable=f"it cannot be stored: {error}")) or plan
            if self._record(key, state, desired_state, plan, writer):
                self._carry_out(key, plan, desired_state, writer)
            raise Retry(plan.wake_at) from error
        return self._carry_out(key, plan, desired_state, writer) if recorded else plan.wake_at

    def audit(self, key: Key) -> None:
        """Have the next pass ask the witnesses, even if nothing is moving."""
        self._audits_due.add(key)

    def disagrees(self, key: Key) -> bool:
        return self.poller.disagreement(key) is not None

    def forget(self, key: Key) -> None:
        self.poller.forget(key)
        self._measurements.forget(key)
        self.requests.forget(key)
        self._failures.pop(key, None)
        self._audits_due.discard(key)

    def _record(
        self, key: Key, state: Obj | None, desired_state: DesiredState, plan: Plan, writer: Writer
    ) -> bool:
        """Store the intent against the version that it was planned from. False: plan again."""
        observed, marked = plan.observed, desired_state.owner.marked
        if state and key in desired_state.defined:
            state = writer.apply(Change(state, marked(state)))
        if state is None:
            self.forget(key)
            state = marked(new_state(key))
            state["spec"] = {} if plan.replicas is None else {"replicas": plan.replicas}
            state = writer.apply(Change(None, state))
            if state and plan.routers:
                # Each change of weight writes its status, which this makes a fifth cheaper.
                state = writer.apply(Change(state, _without_managed_fields(state)))
        elif plan.replicas not in (None, observed.spec.replicas):
            spec = {**state.get("spec", {}), "replicas": plan.replicas}
            writer.apply(Change(state, {**state, "spec": spec}))
            return False
        assert state
        if plan.finished:
            writer.apply(Change(state, None))
        elif plan.status != observed.status:
            state = writer.apply(Change(state, {**state, "status": plan.status.to_obj()}), "status")
            if (refusal := _refusal(plan.status)) not in ("", _refusal(observed.status)):
                log.warning("refused", rollout=key.path, error=refusal)
            for listener in self.listeners:
                listener(state or {}, observed.status, plan.status)
        # Git's text applies again to whatever it has let go of.
        for reference in observed.status.edited:
            if plan.finished or reference not in plan.status.edited:
                self._wake(reference.key)
        return not plan.finished

    def _carry_out(
        self, key: Key, plan: Plan, desired_state: DesiredState, writer: Writer
    ) -> datetime | None:
        """Each write is tried, whatever became of the others. Returns when to run again."""
        routers = cast("list[Router[Any]]", plan.routers)
        self.poller.pose(key, plan.query, routers)
        if key in self._audits_due and plan.audit:
            self.poller.audit(key, plan.audit, routers)
        self._audits_due.discard(key)
        permitted = partial(writer.permits, key)
        self._measurements.order(key, plan.orders, plan.observed.owner, permitted)
        self.requests.ask(key, plan.requests, permitted)
        errors: list[Exception] = []
        writes: list[Callable[[], object]] = [
            partial(writer.apply, each, longest_wait=_LONGEST_WAIT) for each in plan.changes
        ]
        writes += (partial(writer.evict, pod) for pod in plan.evictions)
        waits = [_PEACE_CHECK] if any(c.type == CONTESTED for c in plan.status.conditions) else []
        for write in writes:
            try:
                write()
            except Deferred as deferred:
                waits.append(deferred.seconds)
            except (ApiError, Conflict, Forbidden) as error:
                errors.append(error)
        failure = next((str(each) for each in errors if not isinstance(each, Conflict)), None)
        failure = failure and desired_state.located(key, failure)
        if failure != self._failures.pop(key, None):
            self._wake(key)
        if failure:
            log.warning("a write failed", object=str(key), error=failure)
            self._failures[key] = failure
        times = (plan.wake_at, *(self._clock() + timedelta(seconds=each) for each in waits))
        wake_at = min(filter(None, times), default=None)
        if errors:
            raise Retry(wake_at)
        return wake_at


def _without_managed_fields(obj: Obj) -> Obj:
    """One empty entry has the API server stop noting who writes each field."""
    return {**obj, "metadata": {**obj["metadata"], "managedFields": [{}]}}


def _refusal(status: Status) -> str:
    return next((each.message for each in status.conditions if each.type == "Accepted"), "")
