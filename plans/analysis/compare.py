"""The built-in judge: is the canary worse than a baseline that started with it?

It fails a canary once that is proven worse by more than `tolerance`, and passes it once it is
proven not worse by as much as `margin`. Until then it is undecided.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

from plans.analysis.metrics import Measurement, Outcome
from plans.analysis.settings import Compare
from plans.analysis.statistics import Counts, Distribution, log_evidence, log_evidence_of_ratio

# The default margin is this far above the tolerance. Errors are rare, so their counts are noisy.
_ROOM = {"counts": 0.65, "histogram": 0.35, "samples": 0.35}
_QUANTILE = {"histogram": 0.9, "samples": 0.5}

Arm = TypeVar("Arm")


class TimeSeries(NamedTuple):
    labels: Mapping[str, str]
    points: Sequence[tuple[float, float]]


def first_seen(series: Iterable[TimeSeries]) -> float:
    return min((each.points[0][0] for each in series), default=math.inf)


def increase(series: Iterable[TimeSeries], since: float) -> float:
    """How much counters rose. One that appears later, as at a first error, rose from zero."""
    total = 0.0
    for each in series:
        values = [value for moment, value in each.points if moment >= since]
        if each.points[0][0] > since:
            values.insert(0, 0.0)
        total += sum(b - a if b >= a else b for a, b in pairwise(values))
    return total


def compare_counts(baseline: Counts, canary: Counts, settings: Compare) -> Measurement:
    if not (baseline.total and canary.total):
        return _nothing_from(baseline.total, canary.total)
    pairs = _worse_and_better(baseline, canary, settings)
    margin, needed = _margin(settings), math.log(len(pairs) / settings.alpha)
    against = max(log_evidence_of_ratio(a, b, 1 + settings.tolerance) for a, b in pairs)
    # Either of two proofs will do, so each is given half of the bet.
    in_favour = min(
        max(
            log_evidence_of_ratio(b, a, 1 / (1 + margin)),
            log_evidence(max(a.total - a.events, 0), a.events, 1 - settings.negligible),
        )
        - math.log(2)
        for a, b in pairs
    )
    value = (
        f"canary {canary.rate:.2%}, baseline {baseline.rate:.2%}"
        f"{_effect(baseline.rate, canary.rate)}"
    )
    evidence = (
        f"{canary.events:.0f} in {canary.total:.0f} against"
        f" {baseline.events:.0f} in {baseline.total:.0f}; evidence {_amount(against)} to fail and"
        f" {_amount(in_favour)} to pass, of {_amount(needed)} needed"
    )
    return _decide(against >= needed, in_favour >= needed, settings, value, evidence)


def compare_distributions(
    baseline: Distribution, canary: Distribution, settings: Compare
) -> Measurement:
    if not (baseline.size and canary.size):
        return _nothing_from(baseline.size, canary.size)
    share = settings.quantile or _QUANTILE[settings.type]
    # A wrong verdict needs one end of either arm's interval to be wrong, in any direction tested.
    alpha = settings.alpha / (4 if settings.direction == "either" else 2)
    old, new = baseline.bounds(share, alpha), canary.bounds(share, alpha)
    pairs = _worse_and_better(old, new, settings)
    failed = any(a[0] > (1 + settings.tolerance) * b[1] for a, b in pairs)
    passed = all(a[1] <= (1 + _margin(settings)) * b[0] for a, b in pairs)
    before, after = baseline.quantile(share), canary.quantile(share)
    value = f"p{share * 100:g} canary {after:.3g}, baseline {before:.3g}{_effect(before, after)}"
    evidence = (
        f"{new[0]:.3g} to {new[1]:.3g} from {canary.size} observations against"
        f" {old[0]:.3g} to {old[1]:.3g} from {baseline.size}"
    )
    return _decide(failed, passed, settings, value, evidence)


def _worse_and_better(baseline: Arm, canary: Arm, settings: Compare) -> list[tuple[Arm, Arm]]:
    """For each harmful direction, the arm that would be higher and then the other."""
    up, down = (canary, baseline), (baseline, canary)
    return {"increase": [up], "decrease": [down], "either": [up, down]}[settings.direction]


def _margin(settings: Compare) -> float:
    return settings.margin or settings.tolerance + _ROOM[settings.type]


def _decide(
    failed: bool, passed: bool, settings: Compare, value: str, evidence: str
) -> Measurement:
    if failed:
        phase, reason = Outcome.FAILED, f"more than {settings.tolerance:.0%} worse"
    elif passed:
        phase, reason = Outcome.SUCCESSFUL, "no material harm"
    else:
        phase, reason = Outcome.UNDECIDED, "not enough evidence"
    return Measurement(phase=phase, value=value, message=f"{reason}; {evidence}")


def _nothing_from(baseline: float, canary: float) -> Measurement:
    silent = [name for name, seen in (("baseline", baseline), ("canary", canary)) if not seen]
    message = f"no data for the {' or the '.join(silent)} since the warm-up"
    return Measurement(phase=Outcome.UNDECIDED, message=message)


def _effect(baseline: float, canary: float) -> str:
    return f", x{canary / baseline:.2f}" if 0 < baseline < math.inf else ""


def _amount(log: float) -> str:
    return "over a million" if log > math.log(1e6) else f"{round(math.exp(log), 1):g}"
