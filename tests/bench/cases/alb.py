"""Releases on an Application Load Balancer whose listeners lag."""

import time
from collections import Counter
from typing import NamedTuple

from tests.bench.cases.delay import delay_row, delays
from tests.bench.figures import BASELINE, OURS, PEER
from tests.bench.manifests import FIVE_WEIGHTS, App, fleet, weights
from tests.bench.observing import wait_for_drain

LAG = 1.0


class Timing(NamedTuple):
    steps: float
    healthy: float
    reactions: list


class Sharing(NamedTuple):
    seconds: float
    busiest: int
    calls: Counter


def five_steps(bench):
    runs = bench.compare(lambda contender: _release(bench, contender), PEER)
    steps = runs.of(lambda run: run.steps)
    is_quick = steps.median() <= 1.3 * len(FIVE_WEIGHTS) * LAG
    yield steps.row(
        "Five weight steps on ALB with 1 s of lag",
        "{:.1f} s",
        "within 1.3 times the lag, and a fifth of the peer's",
        is_quick and steps.at_most(0.2, PEER),
    )
    yield runs.of(lambda run: run.healthy).row("The same, on to `Healthy`", "{:.1f} s")
    reactions = [delay for run in runs[OURS] for delay in run.reactions]
    yield delay_row("ALB's weight changing to the next write", reactions)._replace(
        target="", met=None
    )


def _release(bench, contender):
    app = App(router="alb", canary={"scaleDownDelaySeconds": 1})
    with bench.stage(contender, alb=True) as (product, _, alb):
        product.deploy([app])
        alb.lag(LAG)
        alb.changed_at = history = _History()
        app = app.next()
        with bench.profiling(product):
            began = product.update([app])
            healthy = product.reach([app])
        steps = product.reach([app], step=len(FIVE_WEIGHTS))
        wait_for_drain(product.client, app)
        changes = [at for at in history.times if began < at < steps and contender == OURS]
        return Timing(steps - began, healthy - began, delays(changes, product.writes(began)))


class _History(dict):
    """Takes the place of `AlbController.changed_at`, which keeps only the latest change."""

    def __init__(self):
        self.times = []

    def __setitem__(self, port, at):
        super().__setitem__(port, at)
        self.times.append(time.time())


def shared(bench):
    apps = fleet(bench.scaled(100), router="alb", replicas=1, steps=weights(50))

    def release(contender):
        with bench.stage(contender, alb=True) as (product, _, alb):
            product.deploy(apps)
            alb.lag(LAG)
            alb.aws.calls.clear()
            with bench.profiling(product):
                seconds = product.release([app.next() for app in apps])
            calls = Counter(each.operation for each in alb.aws.calls)
            return Sharing(seconds, alb.aws.busiest_second(), calls)

    runs = bench.compare(release, BASELINE)
    seconds, busiest = runs.of(lambda run: run.seconds), runs.of(lambda run: run.busiest)
    work = f"{len(apps)} Rollouts stepping on one ALB"
    yield seconds.row(work, "{:.0f} s", "half the baseline's", seconds.at_most(0.5, BASELINE))
    work = "The same: AWS calls in the busiest second"
    yield busiest.row(work, "{:g}", "at most 5", max(busiest[OURS]) <= 5)
    yield runs.text_row(
        "The same: calls in the last run",
        lambda each: ", ".join(f"{count} {call}" for call, count in each[-1].calls.most_common()),
    )
