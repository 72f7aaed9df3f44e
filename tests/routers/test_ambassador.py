from dataclasses import replace

import pytest

from plans.workspace import Unroutable
from tests.routers.cases.ambassador import CASES
from tests.support.mesh import Mesh
from tests.support.router_cases import HEADER_ROUTE, MIRROR_ROUTE

CASE = CASES[1]


def made(mesh):
    return {key.name: obj for key, obj in mesh.made.items()}


def test_a_copy_differs_from_its_base_in_service_and_weight_only():
    mesh = Mesh(CASE)
    mesh.write(30)
    base, copy = CASE.load()[0], made(mesh)["web-canary"]
    assert copy["spec"] == base["spec"] | {"service": "http://web-canary.shop:80", "weight": 30}
    assert copy["metadata"]["labels"] == {"exposure": "public"}
    assert copy["apiVersion"] == base["apiVersion"]


def test_weights_fall_before_others_rise():
    mesh = Mesh(CASE)
    mesh.write(10, arm=80)
    mesh.write(90, arm=0)
    assert list(made(mesh)) == ["web-arm-arm", "web-canary"]


def test_a_header_route_keeps_the_mappings_own_tests_and_gets_a_valid_name():
    mesh = Mesh(CASE)
    mesh.write(0, routes=[HEADER_ROUTE.model_copy(update={"name": "Beta Testers"})])
    (copy,) = (
        obj for name, obj in made(mesh).items() if name.startswith("web-header-beta-testers")
    )
    assert copy["spec"]["headers"] == {"x-tenant": "blue", "x-canary": "yes"}
    assert "weight" not in copy["spec"]


@pytest.mark.parametrize("field", ["weight: 0", "weight: 90", "shadow: true"])
def test_a_base_that_would_not_get_the_remainder_is_refused(field):
    with pytest.raises(Unroutable, match=field.partition(":")[0]):
        Mesh(replace(CASE, objects=f"{CASE.objects}  {field}\n"))


def test_a_mirror_of_part_of_a_mapping_is_refused():
    assert "whole Mapping" in CASE.build().refusal(MIRROR_ROUTE)
