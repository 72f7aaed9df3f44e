from datetime import UTC, datetime

from plans.state.ledger import Ledger
from plans.traffic import Backend, Proof, Split

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def split(weight, canary="new"):
    stable = Backend(name="stable", revision="old", weight=100 - weight)
    return Split(backends=(stable, Backend(name="canary", revision=canary, weight=weight)))


def ledger(confirmed, *written):
    result = Ledger()
    result.write(confirmed, NOW)
    result.confirm(Proof.PROGRAMMED)
    for each in written:
        result.write(each, NOW)
    return result


def test_a_revision_is_exposed_to_the_largest_weight_written_since_the_confirmed_one():
    unconfirmed = ledger(split(20), split(75), split(0))
    assert (unconfirmed.exposure("new"), unconfirmed.exposure("old")) == (75, 100)
    unconfirmed.confirm(Proof.PROGRAMMED)
    assert (unconfirmed.exposure("new"), unconfirmed.exposure("old")) == (0, 100)


def test_an_old_weight_may_meet_a_new_selector():
    assert ledger(split(40), split(0, canary="newer")).exposure("newer") == 40


def test_only_a_split_that_comes_back_after_another_recurs():
    assert ledger(split(0), split(20), split(0)).recurs(routed=True)
    assert not ledger(split(20), split(50), split(0)).recurs(routed=True)
    assert not ledger(split(0, canary="old"), split(0)).recurs(routed=True)
