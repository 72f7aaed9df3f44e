"""An abort that is given while no daemon runs."""

import signal
import time

from tests.bench.figures import OURS, Runs
from tests.bench.manifests import App, weights
from tests.support.waiting import eventually

# It comes last in any list.
_APP = App("zebra", "zoo", replicas=2, steps=(*weights(20), {"pause": {}}))


def time_cold_abort(product):
    """Seconds from the start of the process until the route is patched."""
    product.deploy([_APP])
    product.update([_APP.next()])
    product.reach([_APP], step=1)
    product.wait_for_sync()
    product.wait_for_quiet()
    product.process.stop(signal.SIGTERM)
    product.abort(_APP)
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
