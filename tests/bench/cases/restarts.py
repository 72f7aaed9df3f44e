"""An abort that is given while no daemon runs."""

import itertools
import signal
import time
from dataclasses import replace

from tests.bench.figures import OURS, Runs
from tests.bench.manifests import App, weights
from tests.support.waiting import eventually

# It comes last in any list.
PAUSING = App(
    "zebra",
    "zoo",
    replicas=2,
    steps=(*weights(20), {"pause": {}}),
    canary={"abortScaleDownDelaySeconds": 1},
)
_versions = itertools.count(2)


def time_cold_abort(product):
    """Seconds from the start of the process until the route is patched. `PAUSING` is deployed."""
    product.update([replace(PAUSING, version=next(_versions))])
    product.reach([PAUSING], step=1)
    product.wait_for_sync()
    product.wait_for_quiet()
    product.process.stop(signal.SIGTERM)
    product.abort(PAUSING)
    began = time.time()
    product.daemon.start()

    def patches():
        return [each for each in product.writes(began) if each.resource == "ingresses"]

    time.sleep(1)  # reading the audit log would compete with it
    return eventually(patches, timeout=120)[0].answered - began


def abort_row(samples, size, limit):
    runs = Runs({OURS: samples})
    work = f"An abort that waits for a cold start, among {size:,} Rollouts"
    return runs.row(work, "{:.2f} s", f"{limit} s", runs.median() <= limit)
