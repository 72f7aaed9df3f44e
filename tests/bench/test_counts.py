"""The benchmarks' counts, which no machine's speed should push over their limits."""

from plans.objects import ROLLOUT_STATE
from tests.bench.bench import PROMPT, Bench
from tests.bench.cases.writes import APP, breakdown, writes_of_release

MOST_WRITES = 40


def test_a_five_step_release_stays_within_its_writes(tmp_path):
    with Bench("writes", tmp_path).stage(throttle=PROMPT) as (product, _, _):
        product.deploy([APP])
        writes = writes_of_release(product, APP.next())
        (state,) = product.client.list(ROLLOUT_STATE, APP.namespace)
    assert len(writes) <= MOST_WRITES, breakdown(writes)
    # Five weights, and the return to the stable Service.
    assert sum(write.resource == "ingresses" and write.code < 300 for write in writes) == 6
    # Noting who wrote each field would make every status write dearer for the server.
    assert "managedFields" not in state["metadata"]
