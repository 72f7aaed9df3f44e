"""Many Rollouts: released together, and deployed into an empty cluster."""

import os
import time
from collections import Counter
from typing import NamedTuple

from tests.bench.bench import LAGGING, PROMPT
from tests.bench.cases.restarts import PAUSING, abort_row, time_cold_abort
from tests.bench.figures import BASELINE, OURS, PEER, Row
from tests.bench.manifests import fleet
from tests.bench.usage import children_of, usage_of


class Effort(NamedTuple):
    seconds: float
    writes: int
    # Seconds of CPU, by program.
    cpu: Counter
    peak_mib: float


def one_commit(bench):
    apps = fleet(bench.scaled(200))

    def release(contender):
        with bench.stage(contender, throttle=LAGGING) as (product, _, _):
            product.deploy(apps)
            with bench.profiling(product):
                return _effort(product, product.update, [app.next() for app in apps])

    runs = bench.compare(release, BASELINE, PEER)
    seconds, cpu = runs.of(lambda run: run.seconds), runs.of(lambda run: run.cpu["controller"])
    yield seconds.row(
        f"{len(apps)} Rollouts changed in one commit, to all `Healthy`",
        "{:.1f} s",
        "at most 0.6 of the peer's",
        seconds.at_most(0.6, PEER),
    )
    yield cpu.row("The same: CPU", "{:.1f} s", "at most the peer's", cpu.at_most(1, PEER))
    yield runs.text_row("Where that time went", _load)


def tenfold(bench):
    size, aborts = bench.scaled(10_000, least=10), []

    def deploy(contender, size=size, then=lambda product: None):
        with bench.stage(contender, throttle=PROMPT) as (product, _, _):
            with bench.profiling(product, f"scale-{size}"):
                effort = _effort(product, product.create, fleet(size, replicas=0, router=None))
            if contender == OURS:
                then(product)
            return effort

    def abort(product):
        product.deploy([PAUSING])
        aborts.append(time_cold_abort(product))

    few = bench.compare(lambda contender: deploy(contender, size // 10))
    runs = bench.compare(lambda contender: deploy(contender, then=abort), BASELINE, PEER)
    seconds, mib = runs.of(lambda run: run.seconds), runs.of(lambda run: run.peak_mib)
    halved, ahead = seconds.at_most(0.5, BASELINE), seconds.at_most(1, PEER)
    yield seconds.row(
        f"{size:,} Rollouts into an empty cluster",
        "{:.1f} s",
        "half the baseline's, and at most the peer's",
        None if None in (halved, ahead) else halved and ahead,
    )
    yield mib.row("The same: peak memory", "{:.0f} MiB", "under 400 MiB", mib.median() < 400)
    times = seconds.median() / few.of(lambda run: run.seconds).median()
    memory = mib.median() / few.of(lambda run: run.peak_mib).median()
    yield Row(
        f"The same, against {size // 10:,}",
        f"{times:.1f} times the time, {memory:.1f} times the memory",
        target="at most 12 times",
        met=max(times, memory) <= 12,
    )
    yield runs.text_row("Where that time went", _load)
    yield abort_row(aborts, size, 5)


def _effort(product, hand_over, apps):
    own, began = product.usage().cpu_seconds, hand_over(apps)
    # The others have been busy with what the harness handed over, which is no product's work.
    before = Counter({**_cpu(product), "controller": own})
    seconds = product.reach(apps) - began
    cpu = _cpu(product) - before
    product.wait_for_quiet()
    writes = sum(write.received < began + seconds for write in product.writes(since=began))
    return Effort(seconds, writes, cpu, product.usage().peak_mib)


def _cpu(product):
    cpu = Counter({"harness and node": time.process_time()})
    for pid, name in children_of(os.getpid()).items():
        cpu["controller" if pid == product.process.child.pid else name] += usage_of(pid).cpu_seconds
    return cpu


def _load(efforts):
    """Of the run with the median time."""
    seconds, writes, cpu, _ = sorted(efforts, key=lambda each: each.seconds)[len(efforts) // 2]
    shares = ", ".join(f"{name} {spent:.1f}" for name, spent in cpu.most_common())
    busy = cpu.total() / seconds / os.cpu_count()
    return f"{writes} writes, cores {busy:.0%} busy (CPU seconds: {shares})"
