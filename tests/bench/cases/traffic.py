"""Requests through a release and an abort, on a Traefik that reloads every two seconds."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from operator import itemgetter
from typing import NamedTuple

from daemon.sandbox.traffic.load import Load, Served
from tests.bench.bench import LAGGING
from tests.bench.figures import OURS, PEER
from tests.bench.manifests import FIVE_WEIGHTS, App, weights
from tests.bench.observing import wait_for_drain, weights_served
from tests.support.waiting import eventually

# Pauses and scale-down delays outlast the lag, as they would in a careful team's manifests.
_PAUSE = {"pause": {"duration": "3s"}}
_STEPS = tuple(step for weight in weights(*FIVE_WEIGHTS) for step in (weight, _PAUSE))
_DELAYS = {"scaleDownDelaySeconds": 5, "abortScaleDownDelaySeconds": 5}
_APPS = {
    "scale-down delays of 5 s": App("delayed", steps=_STEPS, canary=_DELAYS),
    "`dynamicStableScale`": App("dynamic", steps=_STEPS, canary={"dynamicStableScale": True}),
}
_ABORT_AT = 40


class Outcome(NamedTuple):
    served: Served
    early_steps: int


def release_and_abort(bench):
    runs = bench.compare(lambda contender: _outcomes(bench, contender), PEER)
    for title, app in _APPS.items():
        outcomes = runs.of(itemgetter(app.name))
        yield outcomes.text_row(
            f"A release and an abort on a lagging Traefik, with {title}",
            _totals,
            "none of either",
            not any(each.served.failed or each.early_steps for each in outcomes[OURS]),
        )


def _totals(outcomes):
    counts = ((each.served.failed, each.served.sent, each.early_steps) for each in outcomes)
    failed, sent, early = map(sum, zip(*counts, strict=True))
    steps = len(outcomes) * len(FIVE_WEIGHTS)
    return f"{failed} of {sent:,} requests failed, {early} of {steps} steps ended early"


def _outcomes(bench, contender):
    first = list(_APPS.values())
    good = [app.next() for app in first]
    with bench.stage(contender, throttle=LAGGING, proxy=True) as stage, ExitStack() as stack:
        product, traefik, enter = stage.product, stage.traefik, stack.enter_context
        product.deploy(first)
        loads = {app.name: Load(traefik.url, app.host, rate=50) for app in first}
        eventually(lambda: not any(Load(traefik.url, a.host).sample(5).failed for a in first))
        readings = {app.name: enter(weights_served(traefik, app, every=0.02)) for app in first}
        for load in loads.values():
            enter(load)
        enter(bench.profiling(product))

        def settle():
            for app in good:
                wait_for_drain(product.client, app)
            eventually(lambda: not any(seen[-1].weight for seen in readings.values()))
            time.sleep(LAGGING)

        def abort_midway(app):
            eventually(lambda: readings[app.name][-1].weight >= _ABORT_AT, timeout=60)
            product.abort(app)

        product.release(good)
        settle()
        early = {app.name: _early_steps(product, app, readings[app.name]) for app in good}

        product.update([app.next() for app in good])
        with ThreadPoolExecutor() as pool:
            list(pool.map(abort_midway, good))
        settle()
    return {name: Outcome(load.total, early[name]) for name, load in loads.items()}


def _early_steps(product, app, readings):
    """A step ended early if Traefik, asked afterwards, still served a lower weight."""
    early = 0
    for index, step in enumerate(app.steps, 1):
        if "setWeight" in step:
            ended = product.reach([app], step=index)
            early += next(r for r in readings if r.asked > ended).weight < step["setWeight"]
    return early
