"""Seeded simulations of the sequential test."""

import random
from collections import Counter

import pytest
from pydantic import ValidationError

from routers.witnesses.served.trial import Strictness, Trial


def shares(canary, **more):
    weights = {"old": 100 - canary - sum(more.values()), "new": canary, **more}
    return {name: weight / 100 for name, weight in weights.items() if weight}


def requests_to_confirm(dice, wanted, earlier, real, limit, **settings):
    trial = Trial(wanted, [earlier], Strictness(**settings))
    for sent in range(20, limit + 1, 20):
        trial.add(Counter(dice.choices(list(real), list(real.values()), k=20)))
        if trial.passes:
            return sent
    return None


@pytest.mark.parametrize(
    ("wanted", "earlier", "real"),
    [
        (shares(25), shares(20), shares(20)),
        (shares(0), shares(2), shares(2)),
        (shares(100), shares(98), shares(98)),
        (shares(50), shares(20), shares(60)),
        (shares(0), shares(50), shares(10)),
        (shares(20, arm=20), shares(20), shares(30, arm=10)),
    ],
)
def test_the_hardest_wrong_splits_pass_no_more_often_than_the_error_rate(wanted, earlier, real):
    dice, runs = random.Random(1), 150
    passed = [
        requests_to_confirm(dice, wanted, earlier, real, 1500, error_rate=0.1) for _ in range(runs)
    ]
    assert sum(map(bool, passed)) <= 0.1 * runs


@pytest.mark.parametrize(
    ("wanted", "earlier", "real"),
    [
        (shares(50), shares(20), shares(90)),
        (shares(1), shares(0), shares(0)),
        (shares(99), shares(100), shares(100)),
        # The router still sends a fifth of the requests to a canary that is down.
        (shares(0), shares(20), {"old": 0.8, None: 0.2}),
        (shares(0), shares(0), {"old": 0.5, None: 0.5}),
    ],
)
def test_a_plainly_wrong_split_never_passes(wanted, earlier, real):
    assert requests_to_confirm(random.Random(2), wanted, earlier, real, 50_000) is None


@pytest.mark.parametrize(
    ("wanted", "earlier"), [(20, 0), (50, 20), (25, 20), (1, 0), (100, 60), (0, 5)]
)
def test_the_right_split_passes(wanted, earlier):
    dice, right = random.Random(3), shares(wanted)
    assert all(requests_to_confirm(dice, right, shares(earlier), right, 10_000) for _ in range(50))


def test_an_app_that_fails_now_and_then_can_still_be_confirmed():
    real = {"old": 0.495, "new": 0.495, None: 0.01}
    assert requests_to_confirm(random.Random(4), shares(50), shares(20), real, 2000)


def test_close_splits_are_admitted_to_be_too_close():
    assert Trial(shares(55), [], Strictness()).tells_from(shares(50))
    assert not Trial(shares(61), [], Strictness()).tells_from(shares(60))


def test_a_small_step_that_must_be_proven_is_given_the_requests_that_it_needs():
    def passes(real):
        trial = Trial(shares(61), [shares(60)], Strictness(), vital=[shares(60)])
        for _ in range(2000):
            trial.add({"new": real, "old": 100 - real})
        return trial.passes

    assert passes(61)
    assert not passes(60)


def test_settings_that_could_never_confirm_are_refused():
    with pytest.raises(ValidationError, match="maxRequests of at least"):
        Strictness(tolerance=1)
