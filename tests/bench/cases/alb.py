"""Releases on an Application Load Balancer whose listeners lag."""

import time
from collections import Counter
from statistics import median
from typing import NamedTuple

from tests.bench.bench import Row, each
from tests.bench.cases.delay import delay_row, delays
from tests.bench.manifests import FIVE_WEIGHTS, App, fleet, weights
from tests.bench.observing import wait_for_drain

LAG = 1.0


class Timing(NamedTuple):
    steps: float
    healthy: float
    # How often the listener changed on the way to Healthy.
    changes: int
    reactions: list


def five_steps(bench):
    runs = _timings(bench, None, bench.scaled(3))
    steps, healthy = median(run.steps for run in runs), median(run.healthy for run in runs)
    peers = {tuning.name: _timings(bench, tuning, 1)[0] for tuning in bench.peers()}
    lag = len(FIVE_WEIGHTS) * LAG
    yield Row(
        "Five weight steps on ALB with 1 s of lag",
        f"{steps:.2f} s",
        each(peers, lambda timing: f"{timing.steps:.1f} s ({timing.steps / steps:.1f} times)"),
        "at least 5 times faster",
        all(timing.steps >= 5 * steps for timing in peers.values()) if peers else None,
    )
    yield Row(
        "The same, against the router's own lag",
        f"{steps / lag:.2f} times {lag:g} s",
        target="within 1.3 times",
        met=steps <= 1.3 * lag,
    )
    yield Row(
        "The same, on to `Healthy`",
        f"{healthy:.2f} s, after {runs[0].changes} listener changes",
        each(peers, lambda timing: f"{timing.healthy:.1f} s, after {timing.changes}"),
    )
    reactions = [delay for run in runs for delay in run.reactions]
    yield delay_row("ALB's weight changing to the next write", reactions)


def _timings(bench, tuning, repeats):
    app, timings = App(router="alb", canary={"scaleDownDelaySeconds": 1}), []
    with bench.stage(tuning, alb=True) as (product, _, alb):
        product.deploy([app])
        alb.lag(LAG)
        alb.changed_at = history = _History()
        with bench.profiling(product):
            for _ in range(repeats):
                app = app.next()
                began = product.update([app])
                healthy = product.reach([app])
                steps = product.reach([app], step=len(FIVE_WEIGHTS))
                changes = [at for at in history.times if began < at < healthy]
                wait_for_drain(product.client, app)
                actions = product.writes(began)
                reactions = [] if tuning else delays([c for c in changes if c < steps], actions)
                timings.append(Timing(steps - began, healthy - began, len(changes), reactions))
    return timings


class _History(dict):
    """Takes the place of `AlbController.changed_at`, which keeps only the latest change."""

    def __init__(self):
        self.times = []

    def __setitem__(self, port, at):
        super().__setitem__(port, at)
        self.times.append(time.time())


def shared(bench):
    apps = fleet(bench.scaled(100), router="alb", replicas=1, steps=weights(50))
    with bench.stage(alb=True) as (product, _, alb):
        product.deploy(apps)
        alb.lag(LAG)
        alb.aws.calls.clear()
        with bench.profiling(product):
            seconds = product.release([app.next() for app in apps])
        busiest, calls = alb.aws.busiest_second(), Counter(c.operation for c in alb.aws.calls)
    kinds = ", ".join(f"{count} {operation}" for operation, count in calls.most_common())
    yield Row(
        f"{len(apps)} Rollouts releasing on one ALB",
        f"{busiest} calls in the busiest second; all `Healthy` in {seconds:.1f} s ({kinds})",
        target="at most 5 AWS calls a second",
        met=busiest <= 5,
    )
