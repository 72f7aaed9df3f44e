import threading
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from daemon.runtime import workqueue
from daemon.runtime.workqueue import Flow, Priority, Retry, WorkQueue
from tests.support.waiting import consistently, eventually

REPEATS = Flow("repeats", Priority.REPEAT)


class Turnstile:
    """Runs of an item with "hang" in it last until they are let through."""

    def __init__(self):
        self.begun = Counter()
        self.let_through = threading.Semaphore(0)

    def __call__(self, item):
        self.begun[item] += 1
        if "hang" in item:
            self.let_through.acquire()


def flow_of(item):
    return Flow(item.partition("/")[0], Priority.URGENT if "urgent" in item else Priority.NORMAL)


@pytest.fixture
def work():
    work = Turnstile()
    yield work
    work.let_through.release(1000)


@pytest.fixture
def queue(work):
    queue = WorkQueue("test", work, 3, flow_of)
    yield queue
    queue.stop()


def run(queue, *items, flow=None):
    done = threading.Event()
    queue.add_batch(items, done.set, flow and (lambda _: flow))
    return done


def test_an_item_added_during_its_run_gets_one_more_and_holds_up_no_other(queue, work):
    queue.add("a/hang")
    eventually(lambda: work.begun)
    for _ in range(5):
        queue.add("a/hang")
    assert run(queue, "a/other").wait(30)
    assert work.begun == {"a/hang": 1, "a/other": 1}
    work.let_through.release(5)
    eventually(lambda: work.begun["a/hang"] == 2)
    consistently(lambda: work.begun["a/hang"] == 2, seconds=0.1)


@pytest.mark.parametrize("flow", [None, REPEATS])
def test_a_run_that_began_earlier_does_not_count_for_a_batch(queue, work, flow):
    queue.add("hang")
    eventually(lambda: work.begun)
    done = run(queue, "hang", "other", flow=flow)
    eventually(lambda: work.begun == {"hang": 1, "other": 1})
    work.let_through.release()
    eventually(lambda: work.begun["hang"] == 2)
    assert not done.wait(0.1)
    work.let_through.release()
    assert done.wait(30)


def test_news_never_waits_behind_repeats(queue, work):
    done = run(queue, "hang", "first", "second", flow=REPEATS)
    eventually(lambda: work.begun)
    assert run(queue, "second").wait(30)
    assert work.begun == {"hang": 1, "second": 1}
    work.let_through.release()
    assert done.wait(30) and work.begun == {"hang": 1, "first": 1, "second": 1}


def test_flows_that_hang_take_a_bounded_number_of_threads_and_hold_up_no_other(
    queue, work, monkeypatch
):
    monkeypatch.setattr(workqueue, "_STALL_SECONDS", 0.01)
    for team in "abcde":
        run(queue, *(f"{team}/hang{number}" for number in range(40)))
    assert run(queue, "f/other").wait(30)
    expected = dict.fromkeys("abcde", 3) | {"f": 1}
    eventually(lambda: Counter(item[0] for item in list(work.begun)) == expected)
    consistently(lambda: len(work.begun) == 16, seconds=0.1)


def test_busy_flows_share_the_workers_in_turn_and_the_urgent_need_none(queue, work, monkeypatch):
    monkeypatch.setattr(workqueue, "_STALL_SECONDS", 3600)
    run(queue, *(f"a/hang{number}" for number in range(40)))
    eventually(lambda: len(work.begun) == 3)
    other = run(queue, "b/other")
    assert run(queue, "a/urgent").wait(30)
    assert not other.wait(0.1)
    work.let_through.release()
    assert other.wait(30)


def test_flows_that_share_something_take_turns_and_hold_up_no_other(queue, work, monkeypatch):
    monkeypatch.setattr(workqueue, "_STALL_SECONDS", 3600)
    run(queue, *(f"a/hang{number}" for number in range(40)), flow=Flow("a", shared="route"))
    eventually(lambda: work.begun)
    abort = run(queue, "b/abort", flow=Flow("b", Priority.URGENT, "route"))
    assert run(queue, "a/other").wait(30)
    assert not abort.wait(0.1) and len(work.begun) == 2
    work.let_through.release(2)
    assert abort.wait(30)


def test_the_urgent_have_the_next_turn_at_what_is_shared(queue, work, monkeypatch):
    monkeypatch.setattr(workqueue, "_STALL_SECONDS", 3600)
    for name in "abcd":
        run(queue, f"{name}/hang", flow=Flow(name, shared="route"))
    eventually(lambda: work.begun)
    abort = run(queue, "e/abort", flow=Flow("e", Priority.URGENT, "route"))
    work.let_through.release()
    assert abort.wait(30)
    assert list(work.begun)[:2] == ["a/hang", "e/abort"]


def test_a_run_that_hangs_gives_up_what_it_shares(queue, work):
    flow = Flow("a", Priority.URGENT, "route")
    run(queue, "a/hang", flow=flow)
    assert run(queue, "a/next", flow=flow).wait(30)


def test_stopping_says_whether_a_run_is_under_way_and_starts_no_other(queue, work):
    queue.add("hang")
    eventually(lambda: work.begun)
    assert not queue.stop(0.01)
    queue.add("other")
    work.let_through.release()
    assert queue.stop(30) and work.begun == {"hang": 1}


def scripted(*script):
    script, outcomes = list(script), []

    def work(_):
        if isinstance(step := script.pop(0), BaseException):
            raise step
        return step

    queue = WorkQueue("test", work, backoff=(0.01, 0.01))
    queue.listeners.append(lambda item, outcome, seconds: outcomes.append(outcome))
    queue.add("a")
    return queue, outcomes


def test_failures_are_retried_and_an_earlier_wake_up_replaces_a_later_one():
    now = datetime.now(UTC)
    later = now + timedelta(hours=1)
    queue, outcomes = scripted(Retry(later), ValueError(), later, 0.01, now, None)
    eventually(lambda: outcomes == ["retry", "error", "done"])
    queue.add("a")
    eventually(lambda: len(outcomes) == 6 and not queue.backlog)


@pytest.mark.parametrize(
    "step",
    [
        datetime.fromisoformat("9999-12-31T23:59:59-05:00"),
        datetime.fromisoformat("0001-01-01T00:00:00+05:00"),
        datetime(2030, 1, 1),
        float("inf"),
        float("nan"),
        SystemExit(),
    ],
    ids=repr,
)
def test_nothing_that_work_returns_or_raises_ends_a_worker(step):
    queue, outcomes = scripted(step, None, None)
    queue.listeners.append(lambda *_: 1 / 0)
    eventually(lambda: outcomes)
    assert run(queue, "a").wait(30)
    assert queue.stop(30)
