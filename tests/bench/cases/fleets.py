"""Many Rollouts: released together, at rest, and ten times as many."""

import os
import time
from collections import Counter
from typing import NamedTuple

from tests.bench.bench import LAGGING, Row, each
from tests.bench.cases.delay import delays
from tests.bench.manifests import fleet
from tests.bench.products import DEFAULT, TUNED
from tests.bench.usage import children_of, usage_of

_INTERVAL = 30
_FILES_PARSED = "weighbridge_source_files_parsed_total"


class Effort(NamedTuple):
    seconds: float
    writes: int
    # Seconds of CPU, by program.
    cpu: Counter

    def load(self):
        busy = self.cpu.total() / self.seconds / os.cpu_count()
        shares = ", ".join(f"{name} {seconds:.1f}" for name, seconds in self.cpu.most_common())
        return f"{self.writes} writes, cores {busy:.0%} busy (CPU seconds: {shares})"


def one_commit(bench):
    apps = fleet(bench.scaled(200))

    def release(tuning):
        # The peer's fleet is set up without its rate limit, which saves only waiting.
        with bench.stage(tuning and TUNED, throttle=LAGGING) as (product, _, _):
            product.deploy(apps)
            if tuning:
                product.restart(tuning)
                time.sleep(2)
            with bench.profiling(product):
                return _effort(product, product.update, [app.next() for app in apps])

    ours = release(None)
    peers = {tuning.name: release(tuning) for tuning in bench.peers()}
    yield Row(
        f"{len(apps)} Rollouts changed in one commit, to all `Healthy`",
        f"{ours.seconds:.1f} s",
        each(peers, lambda effort: f"{effort.seconds:.1f} s"),
        "at most half the default peer's time, and no more than the tuned peer's",
        ours.seconds <= min(peers[DEFAULT.name].seconds / 2, peers[TUNED.name].seconds)
        if peers
        else None,
    )
    yield Row("Where that time went", ours.load(), each(peers, Effort.load))


def at_rest(bench):
    apps = fleet(bench.scaled(1000))
    with bench.stage(throttle=LAGGING) as (product, _, _):
        product.deploy(apps)
        with bench.profiling(product):
            ours = _rest(product, bench.scaled(3) * _INTERVAL)
        with bench.profiling(product, "one-file"):
            one_file = list(_one_file(product, apps))
    yield from one_file

    peers = {}
    if bench.peer:
        # It never asks a router. A new process has none of the garbage that deploying leaves.
        with bench.stage(TUNED) as (product, _, _):
            product.deploy(apps)
            product.restart(DEFAULT)
            # After a start it looks at every Rollout, and writes to some.
            settling = bench.scaled(20, least=3)
            time.sleep(settling)
            product.wait_for_quiet(settling)
            peers[product.name] = _rest(product, ours.seconds)
    work = f"{len(apps):,} Rollouts at rest"
    yield Row(
        f"{work}: writes",
        f"{ours.writes} in {ours.seconds} s",
        each(peers, lambda rest: f"{rest.writes} in {rest.seconds} s"),
        "0",
        ours.writes == 0,
    )
    yield Row(
        f"{work}: CPU",
        f"{ours.core:.2%} of a core",
        each(peers, lambda rest: f"{rest.core:.2%}"),
        "under 2%",
        ours.core < 0.02,
    )
    yield Row(
        f"{work}: memory",
        f"{ours.mib:.0f} MiB",
        each(peers, lambda rest: f"{rest.mib:.0f} MiB"),
        "at most 200 MiB" + (", and no more than the peer" if peers else ""),
        ours.mib <= min([200, *(rest.mib for rest in peers.values())]),
    )


class Rest(NamedTuple):
    seconds: int
    writes: int
    core: float
    mib: float


def _rest(product, seconds):
    began, before = time.time(), product.usage()
    time.sleep(seconds)
    after = product.usage()
    core = (after.cpu_seconds - before.cpu_seconds) / seconds
    return Rest(seconds, len(product.writes(since=began)), core, after.resident_mib)


def _one_file(product, apps):
    changed = apps[len(apps) // 2].next()
    parsed = product.metric(_FILES_PARSED)
    began = product.update([changed])
    product.reach([changed])
    product.wait_for_sync()
    product.wait_for_quiet()
    parsed = product.metric(_FILES_PARSED) - parsed
    writes = [write for write in product.writes(since=began) if write.resource != "sourcestates"]
    others = [write for write in writes if not f"{write.name}-".startswith(f"{changed.name}-")]
    (first,) = delays([began], writes)
    yield Row(
        f"One file changed among {len(apps):,}",
        f"{parsed:.0f} parsed; {len(writes) - len(others)} writes for its Rollout, the first after"
        f" {first * 1000:.0f} ms, and {len(others)} for others",
        target="only that file is parsed, and only its Rollouts write",
        met=parsed == 1 and not others,
    )


def tenfold(bench):
    def deploy(size):
        with bench.stage() as (product, _, _), bench.profiling(product, f"scale-{size}"):
            effort = _effort(product, product.create, fleet(size, replicas=0, router=None))
            product.wait_for_quiet()
            return effort, product.usage().peak_mib

    size = bench.scaled(1000)
    # A short run feels a shared machine's moods more than a long one.
    few, few_mib = sorted(deploy(size) for _ in range(3))[1]
    many, many_mib = deploy(10 * size)
    yield Row(
        f"{10 * size:,} Rollouts: peak memory",
        f"{many_mib:.0f} MiB, {many_mib / few_mib:.1f} times the {few_mib:.0f} MiB of {size:,}",
        target="under 1 GiB, and at most 12 times",
        met=many_mib < 1024 and many_mib <= 12 * few_mib,
    )
    yield Row(
        f"{10 * size:,} Rollouts: time to all `Healthy`",
        f"{many.seconds:.1f} s, {many.seconds / few.seconds:.1f} times the {few.seconds:.1f} s"
        f" of {size:,}",
        target="at most 12 times",
        met=many.seconds <= 12 * few.seconds,
    )
    yield Row(f"Where the time of {size:,} went", few.load())
    yield Row(f"Where the time of {10 * size:,} went", many.load())


def _effort(product, hand_over, apps):
    began = hand_over(apps)
    before = _cpu(product)
    seconds = product.reach(apps) - began
    return Effort(seconds, len(product.writes(since=began)), _cpu(product) - before)


def _cpu(product):
    cpu = Counter({"harness and node": time.process_time()})
    for pid, name in children_of(os.getpid()).items():
        cpu["controller" if pid == product.process.child.pid else name] += usage_of(pid).cpu_seconds
    return cpu
