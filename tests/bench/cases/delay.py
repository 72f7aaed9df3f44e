"""The daemon's own delay, from a cause to the write that acts on it."""

import math
from itertools import pairwise
from statistics import median

from tests.bench.figures import Row
from tests.bench.manifests import FIVE_WEIGHTS, App
from tests.bench.observing import pods_ready, wait_for_drain, weights_served

# A status or an Event is not yet an action, so it does not stop the clock.
_ACTIONS = ("replicasets", "services", "ingresses")
_READING = 0.01


def own_delay(bench):
    # Each step needs one more pod. Pods and Traefik are just slow enough to be waited for.
    app = App(start_seconds=0.15, canary={"scaleDownDelaySeconds": 0})
    after_pods, after_witness, after_sync = [], [], []
    with bench.stage(throttle=0.15) as (product, traefik, _), pods_ready(product.client) as ready:
        product.deploy([app])
        with bench.profiling(product):
            for _ in range(bench.scaled(20, least=2)):
                app = app.next()
                with weights_served(traefik, app, every=_READING) as readings:
                    began = product.update([app])
                    product.reach([app])
                wait_for_drain(product.client, app)
                writes = product.writes(since=began)
                after_sync += delays([began], writes)
                pods = [at for at in ready.copy().values() if at > began]
                # The last reading of the old weight, since the change came some time after it.
                changes = [
                    old.asked
                    for old, new in pairwise(readings)
                    if new.weight != old.weight and new.weight in FIVE_WEIGHTS
                ]
                # Such a reading may be from just before the write of the new weight itself.
                own = [w.answered for w in writes if w.resource == "ingresses"]
                changes = [max([at, *(w for w in own if 0 < w - at < _READING)]) for at in changes]
                after_pods += _last_straws(pods, changes, writes)
                after_witness += _last_straws(changes, pods, writes)
    yield delay_row("Pods ready to the next write", after_pods)
    yield delay_row("Traefik's weight changing to the next write", after_witness)
    yield Row(
        "A manual sync to the first write",
        f"median {median(after_sync) * 1000:.0f} ms, most {max(after_sync) * 1000:.0f} ms"
        f" (n={len(after_sync)})",
        target="300 ms",
        met=max(after_sync) <= 0.3,
    )


def delays(causes, writes):
    actions = [write.received for write in writes if write.resource in _ACTIONS]
    return [min(at for at in actions if at > cause) - cause for cause in causes]


def _last_straws(causes, others, writes):
    """A step needs both its pods and its witness, so the clock starts at the later of the two."""
    waits = zip(causes, delays(causes, writes), strict=True)
    return [wait for at, wait in waits if not any(at < other < at + wait for other in others)]


def delay_row(work, samples):
    middle, p99 = median(samples), sorted(samples)[math.ceil(0.99 * len(samples)) - 1]
    return Row(
        work,
        f"median {middle * 1000:.0f} ms, p99 {p99 * 1000:.0f} ms (n={len(samples)})",
        target="median 50 ms, p99 250 ms",
        met=middle <= 0.05 and p99 <= 0.25,
    )
