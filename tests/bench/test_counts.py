"""The benchmarks' counts, which no machine's speed should push over their limits."""

from plans.objects import ROLLOUT_STATE
from tests.bench.bench import PROMPT, Bench
from tests.bench.cases.writes import APP, UNROUTED, breakdown, writes_of_deploy, writes_of_release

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


def test_a_first_deploy_with_no_router_takes_five_writes(tmp_path):
    with Bench("writes", tmp_path).stage() as (product, _, _):
        writes = writes_of_deploy(product, UNROUTED)
        (state,) = product.client.list(ROLLOUT_STATE, UNROUTED.namespace)
    assert len(writes) == 5, breakdown(writes)
    # No write is spent on clearing them, so the status counts as one field.
    noted = [each["fieldsV1"].get("f:status") for each in state["metadata"]["managedFields"]]
    assert {} in noted and not any(noted)
