"""Whether the daemon wears out, and whether blocked Rollouts slow the rest."""

import time
from statistics import median
from typing import NamedTuple

from daemon.sandbox.traffic.traefik import Traefik
from tests.bench.bench import PROMPT, witness
from tests.bench.figures import BASELINE, Row
from tests.bench.manifests import App, fleet, weights
from tests.bench.observing import wait_for_drain
from tests.bench.products import Weighbridge, frozen
from tests.bench.usage import Usage

_NO_DELAY = {"scaleDownDelaySeconds": 0}


class Blocking(NamedTuple):
    # Seconds for a release, with the fleet at rest and with it blocked.
    free: float
    hindered: float
    core: float


def soak(bench):
    app, samples = App(replicas=1, steps=weights(50), canary=_NO_DELAY), []
    with bench.stage(throttle=PROMPT) as (product, _, _):
        product.deploy([app])
        with bench.profiling(product):
            for _ in range(bench.scaled(500, least=5)):
                app = app.next()
                product.user.audit.clear()
                product.release([app])
                samples.append(product.usage())
    # The first fifth fills the history and the pools.
    fifth = len(samples) // 5
    early, late = (
        Usage(*map(median, zip(*part, strict=True)))
        for part in (samples[fifth : 2 * fifth], samples[-fifth:])
    )
    yield Row(
        f"{len(samples)} releases in a row",
        f"{early.resident_mib:.1f} to {late.resident_mib:.1f} MiB,"
        f" {early.threads:g} to {late.threads:g} threads,"
        f" {early.open_files:g} to {late.open_files:g} open files",
        target="flat: memory within 2%, threads and open files within 1",
        met=late.resident_mib <= 1.02 * early.resident_mib
        and late.threads <= early.threads + 1
        and late.open_files <= early.open_files + 1,
    )


def dead_witness(bench):
    others = fleet(bench.scaled(100), replicas=1)
    runs = bench.compare(lambda contender: _block(bench, contender, others), BASELINE)
    ratio = runs.of(lambda run: run.hindered / run.free)
    work = f"A release beside {len(others)} Rollouts blocked on a dead witness"
    yield ratio.row(work, "{:.2f} times as long", "at most 1.1 times", ratio.median() <= 1.1)
    yield runs.of(lambda run: run.free).row("The same release, with them at rest", "{:.2f} s")
    yield runs.of(lambda run: run.core).row("Their waiting", "{:.1%} of a core")


def _block(bench, contender, others):
    app, program = App(canary=_NO_DELAY), bench.baseline if contender == BASELINE else None

    def time_releases():
        nonlocal app
        times = []
        for _ in range(bench.scaled(9, least=3)):
            app = app.next()
            times.append(product.release([app]))
            wait_for_drain(product.client, app)
        return median(times)

    with (
        bench.sandbox() as sandbox,
        Traefik(sandbox, throttle=PROMPT) as alive,
        Traefik(sandbox) as doomed,
        Weighbridge(
            sandbox, [witness(alive, "*/shop"), witness(doomed, "*/app-*")], program=program
        ) as product,
    ):
        product.deploy([*others, app])
        # Frozen, it takes connections and never answers, which costs more than a refusal.
        with frozen(doomed.process):
            free = time_releases()
            blocked = [other.next() for other in others]
            product.update(blocked)
            product.reach(blocked, step=0)
            # Each says why it waits once the witness has timed out, after 3 s.
            product.wait_for_quiet(5)
            began, before = time.time(), product.usage()
            time.sleep(5)
            core = (product.usage().cpu_seconds - before.cpu_seconds) / (time.time() - began)
            with bench.profiling(product):
                hindered = time_releases()
            if any(product.sighting(other, step=1) for other in blocked):
                raise RuntimeError("a Rollout ended a step without its witness")
    return Blocking(free, hindered, core)
