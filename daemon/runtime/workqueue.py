"""The work queue. An item is never worked on twice at once, and one added meanwhile is not lost."""

import heapq
import itertools
import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import IntEnum
from typing import Generic, NamedTuple, TypeVar

import structlog

T = TypeVar("T", bound=Hashable)
# When to run again: after so many seconds, at a time of day, or not at all.
WakeUp = float | datetime | None

# A run that lasts longer is waiting for something, and no longer counts against other flows.
# Runs that merely share a busy core must not reach it, or each would let in more and slow the rest.
_STALL_SECONDS = 0.5
# Waking early is harmless, and this bounds the error when the wall clock is stepped.
_LONGEST_DELAY = 3600.0

log = structlog.get_logger()


class Retry(Exception):
    """The pass has said what went wrong where people will see it, and wants to run again."""

    def __init__(self, by: datetime | None = None) -> None:
        self.by = by


class Priority(IntEnum):
    """Normal flows take turns at the queue's workers. The others have workers of their own."""

    REPEAT = 0
    NORMAL = 1
    URGENT = 2


class Flow(NamedTuple):
    """Items that may wait behind each other. However they hang, they hold up no other flow."""

    name: Hashable = ""
    priority: Priority = Priority.NORMAL
    # Flows that share something have one run at a time among them, apart from stalled ones.
    shared: Hashable = None


@dataclass
class Batch:
    """It is done when each of its items has had a run that began after it was added."""

    remaining: int
    when_done: Callable[[], None]


class WorkQueue(Generic[T]):
    """If `work` raises, it is retried with backoff. Threads start as they are needed.

    No flow has more than `workers` runs at once, and one of repeats has a single run.
    """

    def __init__(
        self,
        name: str,
        work: Callable[[T], WakeUp],
        workers: int = 1,
        flow_of: Callable[[T], Flow] = lambda _: Flow(),
        backoff: tuple[float, float] = (0.1, 15.0),
    ) -> None:
        # Told of each run: its item, "done", "retry" or "error", and its seconds.
        self.listeners: list[Callable[[T, str, float], None]] = []
        self._name, self._work, self._workers = name, work, workers
        self._flow_of, self._backoff = flow_of, backoff
        # It guards all that follows, and no callback is made under it.
        self._lock = threading.Lock()
        self._arrival = threading.Condition(self._lock)
        self._departure = threading.Condition(self._lock)
        self._waiting: dict[T, Flow] = {}
        # Those of the waiting that are not running, with the flows in the order of their turns.
        self._ready: dict[Flow, OrderedDict[T, None]] = {}
        self._running: dict[T, tuple[Flow, float]] = {}
        self._delayed: dict[T, tuple[float, int, T, Flow]] = {}
        # A heap of the same, and of entries that were since replaced.
        self._timers: list[tuple[float, int, T, Flow]] = []
        self._serial = itertools.count()
        self._retries: dict[T, float] = {}
        self._batches: dict[T, list[Batch]] = {}
        self._idle = 0
        self._paused_until = 0.0
        self._stopping = False

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def backlog(self) -> int:
        """The items that wait for a worker or for their time."""
        return len(self._waiting) + len(self._delayed)

    def add(self, item: T, *, keep_delay: bool = False) -> None:
        flow = self._flow_of(item)
        with self._lock:
            if not (keep_delay and item in self._delayed) and self._add(item, flow):
                self._call_worker()

    def add_batch(
        self,
        items: Iterable[T],
        when_done: Callable[[], None],
        flow_of: Callable[[T], Flow] | None = None,
    ) -> Batch:
        flows = {item: (flow_of or self._flow_of)(item) for item in items}
        batch = Batch(len(flows), when_done)
        with self._lock:
            for item, flow in flows.items():
                self._batches.setdefault(item, []).append(batch)
                self._add(item, flow)
            self._call_worker()
        if not flows:
            when_done()
        return batch

    def pause(self, seconds: float) -> None:
        """Start no run for this long."""
        with self._lock:
            self._paused_until = time.monotonic() + min(_LONGEST_DELAY, seconds)

    def stop(self, seconds: float = 0.0) -> bool:
        """Whether the runs under way ended in time."""
        with self._lock:
            self._stopping = True
            self._arrival.notify_all()
            return self._departure.wait_for(lambda: not self._running, seconds)

    def _add(self, item: T, flow: Flow) -> bool:
        """Whether it is newly ready. One that waits already can only move to a higher priority."""
        former = self._waiting.get(item)
        if former and former.priority >= flow.priority:
            return False
        self._waiting[item] = flow
        if item in self._running:
            return False
        if former:
            del self._ready[former][item]
            if not self._ready[former]:
                del self._ready[former]
        self._ready.setdefault(flow, OrderedDict())[item] = None
        return True

    def _call_worker(self) -> None:
        """While anything waits, one thread stays idle to watch the time."""
        if self._idle:
            self._arrival.notify()
        elif (self._ready or self._delayed) and not self._stopping:
            threading.Thread(target=self._serve, name=self._name, daemon=True).start()
            self._idle += 1

    def _serve(self) -> None:
        while taken := self._take():
            item, batches = taken
            delay, flow = self._run(item)
            with self._lock:
                self._release(item, delay, flow)
                for batch in batches:
                    batch.remaining -= 1
                done = [batch for batch in batches if not batch.remaining]
                is_surplus = self._idle > self._workers
                if is_surplus:
                    self._arrival.notify()
                else:
                    self._idle += 1
            for batch in done:
                batch.when_done()
            if is_surplus:
                return

    def _take(self) -> tuple[T, list[Batch]] | None:
        with self._lock:
            while not self._stopping:
                now = time.monotonic()
                while self._timers and self._timers[0][0] <= now:
                    _, _, item, its_flow = timer = heapq.heappop(self._timers)
                    if self._delayed.get(item) is timer:
                        del self._delayed[item]
                        self._add(item, its_flow)
                flow, moments = self._next_flow(now)
                if flow:
                    return self._begin(flow, now)
                moments += [timer[0] for timer in self._timers[:1]]
                self._arrival.wait(min(moments) - now if moments else None)
            return None

    def _next_flow(self, now: float) -> tuple[Flow | None, list[float]]:
        """The flow whose turn it is or, with none, the moments at which that may change."""
        if now < self._paused_until:
            return None, [self._paused_until]
        runs = Counter(flow for flow, _ in self._running.values())
        active = [(flow, at) for flow, at in self._running.values() if at + _STALL_SECONDS > now]
        normal = sum(flow.priority == Priority.NORMAL for flow, _ in active)
        limits = (1, self._workers if normal < self._workers else 0, self._workers)
        in_use = {flow.shared for flow, _ in active if flow.shared}
        free = (
            flow
            for flow in self._ready
            if runs.get(flow, 0) < limits[flow.priority] and flow.shared not in in_use
        )
        stalls = [at + _STALL_SECONDS for _, at in active] if self._ready else []

        def precedence(flow: Flow) -> tuple[bool, int]:
            return flow.priority != Priority.URGENT, runs.get(flow, 0)

        return min(free, key=precedence, default=None), stalls

    def _begin(self, flow: Flow, now: float) -> tuple[T, list[Batch]]:
        items = self._ready.pop(flow)
        item, _ = items.popitem(last=False)
        if items:
            self._ready[flow] = items
        del self._waiting[item]
        self._delayed.pop(item, None)
        self._running[item] = flow, now
        self._idle -= 1
        if self._ready or self._delayed:
            self._call_worker()
        return item, self._batches.pop(item, [])

    def _run(self, item: T) -> tuple[float | None, Flow]:
        """Nothing that the work raises or returns ends its worker."""
        began, outcome, delay, flow = time.monotonic(), "done", None, Flow()
        try:
            try:
                wake_up = self._work(item)
            except Retry as retry:
                outcome, wake_up = "retry", retry.by
            if isinstance(wake_up, datetime):
                wake_up = (wake_up - datetime.now(UTC)).total_seconds()
            delay = None if wake_up is None else min(_LONGEST_DELAY, wake_up)
            if delay is not None or outcome != "done":
                flow = self._flow_of(item)
        except BaseException:
            outcome = "error"
            log.exception("a pass failed", queue=self._name, object=str(item))
        for listener in self.listeners:
            try:
                listener(item, outcome, time.monotonic() - began)
            except Exception:
                log.exception("a listener failed", queue=self._name, object=str(item))
        with self._lock:
            earlier = self._retries.pop(item, 0)
            if outcome != "done":
                wait = self._retries[item] = min(self._backoff[1], earlier * 2 or self._backoff[0])
                delay = wait if delay is None else min(delay, wait)
        return delay, flow

    def _release(self, item: T, delay: float | None, flow: Flow) -> None:
        del self._running[item]
        if again := self._waiting.pop(item, None):
            self._add(item, again)
        elif delay is not None:
            timer = self._delayed[item] = time.monotonic() + delay, next(self._serial), item, flow
            heapq.heappush(self._timers, timer)
            if len(self._timers) > 2 * len(self._delayed) + 100:
                self._timers = sorted(self._delayed.values())
        if self._stopping:
            self._departure.notify_all()
