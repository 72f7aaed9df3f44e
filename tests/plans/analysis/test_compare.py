import math
import random

import pytest

from plans.analysis.compare import TimeSeries, compare_counts, compare_distributions, increase
from plans.analysis.settings import Compare
from plans.analysis.statistics import Counts, Distribution, log_evidence
from tests.bench.judge import simulate
from tests.support.analysis import COMPARE


def test_the_evidence_is_a_fair_bet_when_nothing_is_wrong():
    expected = sum(
        math.comb(40, hits)
        * 0.3**hits
        * 0.7 ** (40 - hits)
        * math.exp(log_evidence(hits, 40 - hits, 0.3))
        for hits in range(41)
    )
    assert expected == pytest.approx(1)


@pytest.mark.parametrize(
    ("baseline", "canary", "settings", "phase"),
    [
        ((200, 2000), (400, 2000), {}, "Failed"),
        ((200, 2000), (200, 2000), {}, "Successful"),
        ((200, 2000), (800, 8000), {}, "Successful"),
        ((2, 20), (4, 20), {}, "Undecided"),
        ((0, 100), (30, 100), {}, "Failed"),
        ((0, 100), (0, 100), {}, "Undecided"),
        ((0, 10_000), (0, 10_000), {}, "Successful"),
        ((0, 200), (0, 200), {"negligible": 0.05}, "Successful"),
        ((0, 10_000), (0, 0), {}, "Undecided"),
        ((400, 2000), (200, 2000), {}, "Successful"),
        ((400, 2000), (200, 2000), {"direction": "decrease"}, "Failed"),
        ((400, 2000), (200, 2000), {"direction": "either"}, "Failed"),
        ((200, 2000), (400, 2000), {"tolerance": 3}, "Successful"),
    ],
)
def test_counts_are_judged_by_their_evidence(baseline, canary, settings, phase):
    compared = compare_counts(Counts(*baseline), Counts(*canary), Compare(**COMPARE, **settings))
    assert compared.phase == phase


def test_a_verdict_gives_the_effect_and_the_evidence():
    compared = compare_counts(Counts(200, 2000), Counts(400, 2000), Compare(**COMPARE))
    assert compared.value == "canary 20.00%, baseline 10.00%, x2.00"
    assert compared.message.startswith("more than 15% worse; 400 in 2000 against 200 in 2000")


@pytest.mark.parametrize(
    ("size", "factor", "phase"), [(500, 1, "Successful"), (500, 2, "Failed"), (5, 9, "Undecided")]
)
def test_samples_are_judged_by_their_median(size, factor, phase):
    rng = random.Random(1)
    arms = (
        Distribution.of_samples([scale * rng.lognormvariate(0, 0.5) for _ in range(size)])
        for scale in (1, factor)
    )
    settings = Compare(type="samples", baseline="b", canary="c")
    assert compare_distributions(*arms, settings).phase == phase


@pytest.mark.parametrize(
    ("baseline", "canary", "phase"),
    [
        ((500, 500, 500), (500, 500, 500), "Successful"),
        ((500, 500, 500), (300, 500, 500), "Failed"),
        ((500, 500, 500), (0, 0, 500), "Failed"),
        ((0, 0, 500), (0, 0, 500), "Undecided"),
        ((9, 9, 9), (0, 9, 9), "Undecided"),
    ],
)
def test_histograms_are_judged_by_their_tail(baseline, canary, phase):
    arms = (
        Distribution.of_histogram(list(zip((0.1, 1, math.inf), counts, strict=True)))
        for counts in (baseline, canary)
    )
    settings = Compare(type="histogram", baseline="b", canary="c")
    assert compare_distributions(*arms, settings).phase == phase


def test_an_increase_survives_resets_and_counters_that_appear_late():
    reset = TimeSeries({}, [(0, 100), (1, 110), (2, 3)])
    late = TimeSeries({}, [(1, 2), (2, 5)])
    assert increase([reset, late], since=0) == 13 + 5


def test_looking_often_raises_few_false_alarms_and_finds_doubled_errors():
    def failures(factor):
        return sum(trial.outcome == "Failed" for trial in simulate("within ±20%", 3, factor, 100))

    assert failures(1) <= 1
    assert failures(2) >= 95
