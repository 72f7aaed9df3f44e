"""The real API server accepts what every router writes, and stores it as it was written."""

import pytest

from tests.support.live_routing import LiveRouting
from tests.support.router_cases import all_cases, split_for, variants


@pytest.fixture(params=all_cases(), ids=lambda case: case.name)
def case(request):
    return request.param


@pytest.fixture
def routing(case, sandbox):
    objects = case.load()
    for namespace in {obj["metadata"]["namespace"] for obj in objects}:
        sandbox.create_namespace(namespace)
    served = {kind: sandbox.client.resource(kind).api_version for kind in case.versions or ()}
    routing = LiveRouting(sandbox.client, case.build(), objects, served)
    yield routing
    for key in routing.live:
        sandbox.client.delete(key)


def test_a_second_pass_writes_nothing(case, routing):
    for wanted in [*variants(case), {"weight": 0}]:
        split = split_for(routing.router, **wanted)
        routing.write(split)
        assert routing.write(split) == [], wanted
