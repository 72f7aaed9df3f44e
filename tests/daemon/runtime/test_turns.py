from concurrent.futures import ThreadPoolExecutor

import pytest

from daemon.runtime.turns import Turns
from tests.support.waiting import eventually


def work(turns, things, done):
    with turns.take(things):
        done.append(things)


def test_work_on_one_thing_goes_in_the_order_of_arrival_and_holds_up_no_other():
    turns, done = Turns(60), []
    with ThreadPoolExecutor() as pool, turns.take("a"):
        pool.submit(work, turns, "ab", done)
        eventually(lambda: len(turns._arrivals) == 2)
        pool.submit(work, turns, "b", done)
        eventually(lambda: len(turns._arrivals) == 3)
        work(turns, "c", done)
        assert done == ["c"]
    assert done == ["c", "ab", "b"]


def test_a_turn_that_hangs_stops_nobody():
    turns, done = Turns(0.01), []
    with turns.take("a"):
        work(turns, "a", done)
    assert done == ["a"]


def test_a_turn_that_fails_is_over():
    turns = Turns(60)
    with pytest.raises(KeyError), turns.take("a"):
        raise KeyError
    assert not turns._arrivals
