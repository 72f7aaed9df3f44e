"""The API writes of one five-step release."""

from collections import Counter

from tests.bench.bench import PROMPT, Row, each
from tests.bench.manifests import App
from tests.bench.observing import wait_for_drain

# With no delay at all, both products would skip the writes that schedule the drain.
APP = App(canary={"scaleDownDelaySeconds": 1})


def one_release(bench):
    def count(tuning):
        with bench.stage(tuning, throttle=PROMPT) as (product, _, _):
            product.deploy([APP])
            with bench.profiling(product):
                return writes_of_release(product, APP.next())

    ours = count(None)
    peers = {tuning.name: count(tuning) for tuning in bench.peers()}
    yield Row(
        "API writes for one five-step release, Events included",
        breakdown(ours),
        each(peers, breakdown),
        "at most half the peer's",
        2 * len(ours) <= min(map(len, peers.values())) if peers else None,
    )


def writes_of_release(product, app):
    """From the desired state's arrival until the old pods are gone and the writing stops."""
    before = len(product.writes())
    product.release([app])
    wait_for_drain(product.client, app)
    product.wait_for_quiet()
    return product.writes()[before:]


def breakdown(writes):
    kinds = Counter("/".join(filter(None, (w.resource, w.subresource))) for w in writes)
    parts = [f"{count} {kind}" for kind, count in kinds.most_common()]
    refused = sum(write.code >= 400 for write in writes)
    return f"{len(writes)} ({', '.join(parts)}; {refused} of them refused)"
