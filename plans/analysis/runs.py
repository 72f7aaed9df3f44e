"""An analysis run: which measurements are due, and what those taken add up to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from plans.analysis.metrics import Check, Measurement, Outcome
from plans.model import Model

RETRY_SECONDS = 10.0


class Phase(StrEnum):
    RUNNING = "Running"
    SUCCESSFUL = "Successful"
    FAILED = "Failed"
    ERROR = "Error"
    INCONCLUSIVE = "Inconclusive"
    CANCELLED = "Cancelled"


class MetricResult(Model):
    name: str
    phase: Phase = Phase.RUNNING
    message: str = ""
    dry_run: bool = False
    successful: int = 0
    failed: int = 0
    inconclusive: int = 0
    undecided: int = 0
    no_data: int = 0
    errors: int = 0
    consecutive_successes: int = 0
    # Both streaks end only with a measurement that counts, so that they cannot take turns for ever.
    consecutive_no_data: int = 0
    consecutive_errors: int = 0
    measurements: tuple[Measurement, ...] = ()

    @property
    def count(self) -> int:
        return self.successful + self.failed + self.inconclusive + self.undecided

    @property
    def attempts(self) -> int:
        return self.count + self.no_data + self.errors

    @property
    def last(self) -> Measurement | None:
        return self.measurements[-1] if self.measurements else None


class Run(Model):
    id: str
    started_at: datetime
    phase: Phase = Phase.RUNNING
    message: str = ""
    metrics: tuple[MetricResult, ...] = ()


@dataclass(frozen=True)
class Order:
    """One measurement to take. It is the same on every pass, and after a restart."""

    id: str
    run_id: str
    check: Check
    started_at: datetime
    due_at: datetime


class Advance(NamedTuple):
    run: Run
    due: tuple[Order, ...]
    wake_at: datetime | None


class _Verdict(NamedTuple):
    phase: Phase
    reason: str = ""


_STOPPED = _Verdict(Phase.CANCELLED, "was stopped before it had a verdict")


def start(id: str, checks: Sequence[Check], now: datetime) -> Run:
    """A new run. Its id must be unique in the namespace, since Jobs are named after it."""
    metrics = tuple(MetricResult(name=check.name, dry_run=check.dry_run) for check in checks)
    return _summed_up(Run(id=id, started_at=now), metrics)


def advance(
    run: Run, checks: Sequence[Check], results: Mapping[str, Measurement], now: datetime
) -> Advance:
    """Fold in the results that have arrived, and say what to measure next."""
    if run.phase != Phase.RUNNING:
        return Advance(run, (), None)
    metrics, orders = [], []
    for check in checks:
        metric = _result_of(run, check)
        if measurement := results.get(_order(run, check, metric).id):
            metric = _fold(metric, check, measurement.model_copy(update={"at": now}))
        metric = _with(metric, _verdict(run, check, metric))
        metrics.append(metric)
        if metric.phase == Phase.RUNNING:
            orders.append(_order(run, check, metric))
    run = _summed_up(run, tuple(metrics))
    if run.phase != Phase.RUNNING:
        return Advance(run, (), None)
    due = tuple(order for order in orders if order.due_at <= now)
    return Advance(run, due, min((o.due_at for o in orders if o.due_at > now), default=None))


def conclude(run: Run, checks: Sequence[Check]) -> Run | None:
    """The verdict of a run whose release is ready to end, or None if it must wait for evidence.

    It waits for a metric that has no measurement that counts, or whose latest was an error or had
    no data. The metric's limits bound that wait.
    """
    if run.phase != Phase.RUNNING:
        return run
    metrics = []
    for check in checks:
        metric = _result_of(run, check)
        verdict = _verdict(run, check, metric)
        if verdict.phase == Phase.RUNNING and not _needs_more(check, metric):
            verdict = _final_verdict(check, metric)
        elif verdict.phase == Phase.RUNNING and check.dry_run:
            verdict = _STOPPED
        metrics.append(_with(metric, verdict))
    concluded = _summed_up(run, tuple(metrics))
    return None if concluded.phase == Phase.RUNNING else concluded


def cancel(run: Run) -> Run:
    if run.phase != Phase.RUNNING:
        return run
    return _ended(run, run.metrics, Phase.CANCELLED, "the analysis was stopped before its verdict")


def _result_of(run: Run, check: Check) -> MetricResult:
    known = (metric for metric in run.metrics if metric.name == check.name)
    return next(known, MetricResult(name=check.name)).model_copy(update={"dry_run": check.dry_run})


def _order(run: Run, check: Check, metric: MetricResult) -> Order:
    last, interval = metric.last, check.limits.interval or RETRY_SECONDS
    if last is None or last.at is None:
        since, wait = run.started_at, check.limits.initial_delay
    else:
        retries = {Outcome.ERROR: RETRY_SECONDS, Outcome.NO_DATA: min(interval, RETRY_SECONDS)}
        since, wait = last.at, retries.get(last.phase, interval)
    due_at = since + timedelta(seconds=wait)
    if check.deadline is not None and not metric.consecutive_errors:
        due_at = min(due_at, run.started_at + timedelta(seconds=check.deadline))
    return Order(f"{run.id}/{check.name}/{metric.attempts}", run.id, check, run.started_at, due_at)


_COUNTERS = {
    Outcome.SUCCESSFUL: ("successful", "consecutive_successes"),
    Outcome.FAILED: ("failed",),
    Outcome.INCONCLUSIVE: ("inconclusive",),
    Outcome.UNDECIDED: ("undecided",),
    Outcome.NO_DATA: ("no_data", "consecutive_no_data"),
    Outcome.ERROR: ("errors", "consecutive_errors"),
}


def _fold(metric: MetricResult, check: Check, measurement: Measurement) -> MetricResult:
    ended = {"consecutive_successes": 0}
    if measurement.phase not in (Outcome.NO_DATA, Outcome.ERROR):
        ended |= {"consecutive_no_data": 0, "consecutive_errors": 0}
    raised = {name: getattr(metric, name) + 1 for name in _COUNTERS[measurement.phase]}
    kept = (*metric.measurements, measurement)[-check.retention :]
    return metric.model_copy(update={**ended, **raised, "measurements": kept})


def _verdict(run: Run, check: Check, metric: MetricResult) -> _Verdict:
    limits, last = check.limits, metric.last
    if last is None or last.at is None:
        return _Verdict(Phase.RUNNING)
    if check.provider == "compare" and last.phase in (Outcome.SUCCESSFUL, Outcome.FAILED):
        verb = "passed" if last.phase == Outcome.SUCCESSFUL else "failed"
        return _Verdict(Phase(last.phase.value), f"{verb}{_evidence(last)}")
    if 0 <= limits.failure_limit < metric.failed:
        tally = f"failed {_times(metric.failed)}, over its limit of {limits.failure_limit}"
        return _Verdict(Phase.FAILED, tally + _evidence(last))
    if metric.inconclusive > (limits.inconclusive_limit or 0):
        tally = f"was inconclusive {_times(metric.inconclusive)}"
        return _Verdict(Phase.INCONCLUSIVE, tally + _evidence(last))
    if metric.consecutive_errors > limits.consecutive_error_limit:
        tally = f"could not be measured {_times(metric.consecutive_errors)} in a row"
        return _Verdict(Phase.ERROR, tally + _evidence(last))
    patience = limits.inconclusive_limit
    if metric.consecutive_no_data > (
        limits.consecutive_error_limit if patience is None else patience
    ):
        tally = f"had no data {_times(metric.consecutive_no_data)} in a row"
        return _Verdict(Phase.INCONCLUSIVE, tally + _evidence(last))
    if 0 < limits.consecutive_success_limit <= metric.consecutive_successes:
        return _Verdict(Phase.SUCCESSFUL, f"passed {_times(metric.consecutive_successes)} in a row")
    elapsed = (last.at - run.started_at).total_seconds()
    overdue = check.deadline is not None and elapsed >= check.deadline
    if metric.count >= (limits.total or float("inf")) or (overdue and last.phase != Outcome.ERROR):
        return _final_verdict(check, metric)
    return _Verdict(Phase.RUNNING)


def _needs_more(check: Check, metric: MetricResult) -> bool:
    on_a_streak = 0 < metric.consecutive_successes < check.limits.consecutive_success_limit
    blind = metric.consecutive_errors or metric.consecutive_no_data
    return bool(not metric.count or blind or on_a_streak)


def _final_verdict(check: Check, metric: MetricResult) -> _Verdict:
    """The verdict of a metric that broke no limit and will be measured no more."""
    limits, evidence = check.limits, _evidence(metric.last)
    if check.provider == "compare":
        return _Verdict(Phase.INCONCLUSIVE, f"was still undecided at its end{evidence}")
    if limits.consecutive_success_limit:
        phase = Phase.FAILED if limits.failure_limit < 0 else Phase.INCONCLUSIVE
        return _Verdict(phase, f"never passed {_times(limits.consecutive_success_limit)} in a row")
    if not metric.successful:
        return _Verdict(Phase.INCONCLUSIVE, f"stayed within its limits but never passed{evidence}")
    return _Verdict(Phase.SUCCESSFUL, f"passed {metric.successful} of {metric.count} measurements")


def _with(metric: MetricResult, verdict: _Verdict) -> MetricResult:
    return metric.model_copy(update={"phase": verdict.phase, "message": verdict.reason})


def _summed_up(run: Run, metrics: tuple[MetricResult, ...]) -> Run:
    """A run takes the phase of its worst metric, and one bad metric stops the rest."""
    if not metrics:
        return _ended(run, metrics, Phase.INCONCLUSIVE, "there is no metric to measure")
    binding = [metric for metric in metrics if not metric.dry_run]
    for phase in (Phase.FAILED, Phase.ERROR, Phase.INCONCLUSIVE):
        for metric in binding:
            if metric.phase == phase:
                return _ended(run, metrics, phase, f"metric {metric.name} {metric.message}")
    if waiting := [metric.name for metric in metrics if metric.phase == Phase.RUNNING]:
        message = f"measuring {', '.join(waiting)}"
        return run.model_copy(update={"metrics": metrics, "message": message})
    passed = "; ".join(f"metric {metric.name} {metric.message}" for metric in binding)
    return _ended(run, metrics, Phase.SUCCESSFUL, passed or "every metric is a dry run")


def _ended(run: Run, metrics: tuple[MetricResult, ...], phase: Phase, message: str) -> Run:
    metrics = tuple(_with(m, _STOPPED) if m.phase == Phase.RUNNING else m for m in metrics)
    return run.model_copy(update={"metrics": metrics, "phase": phase, "message": message})


def _evidence(last: Measurement | None) -> str:
    parts = [part for part in (last.value, last.message) if part] if last else []
    return f" ({': '.join(parts)})" if parts else ""


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"
