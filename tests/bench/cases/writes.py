"""The API writes of a first deploy, and of one five-step release."""

from collections import Counter
from statistics import median_low

from tests.bench.bench import PROMPT
from tests.bench.figures import BASELINE, PEER
from tests.bench.manifests import App
from tests.bench.observing import wait_for_drain

# With no delay at all, both products would skip the writes that schedule the drain.
APP = App(canary={"scaleDownDelaySeconds": 1})
UNROUTED = App("worker", router=None)


def count(bench):
    def measure(contender):
        with bench.stage(contender, throttle=PROMPT) as (product, _, _):
            first = writes_of_deploy(product, UNROUTED)
            product.deploy([APP])
            with bench.profiling(product):
                return first, writes_of_release(product, APP.next())

    runs = bench.compare(measure, BASELINE, PEER)
    for index, (work, most) in enumerate(
        [("a first deploy with no router", 5), ("a five-step release", 30)]
    ):
        writes = runs.of(lambda result, index=index: result[index])
        counts = writes.of(len)
        yield counts.row(f"Writes for {work}", "{:g}", f"at most {most}", counts.median() <= most)
        yield writes.text_row("The same, by kind", _typical)


def writes_of_deploy(product, app):
    """Without the source's status, which is written for a commit and not for each Rollout."""
    before = len(product.writes())
    product.deploy([app])
    return [each for each in product.writes()[before:] if each.resource != "sourcestates"]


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
    return f"{', '.join(parts)}; {sum(write.code >= 400 for write in writes)} refused"


def _typical(runs):
    size = median_low(map(len, runs))
    return breakdown(next(each for each in runs if len(each) == size))
