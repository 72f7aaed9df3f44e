from dataclasses import replace

import pytest

from plans.workspace import Unroutable
from tests.routers.cases.smi import CASES
from tests.support.mesh import Mesh
from tests.support.router_cases import STABLE


@pytest.mark.parametrize(("case", "expected"), [(CASES[0], ["70", "30"]), (CASES[1], [70, 30])])
def test_weights_are_spelt_as_the_served_version_wants(case, expected):
    mesh = Mesh(case)
    mesh.write(30)
    (made,) = mesh.made.values()
    assert [backend["weight"] for backend in made["spec"]["backends"]] == expected


def test_the_root_is_the_stable_service_unless_there_is_none():
    case = replace(CASES[0], config="{}")
    assert [obj["spec"]["service"] for obj in Mesh(case).made.values()] == [STABLE]
    with pytest.raises(Unroutable, match="rootService"):
        Mesh(case, ping_pong=True)


def test_a_cluster_without_smi_is_named():
    with pytest.raises(Unroutable, match="does not serve TrafficSplit"):
        Mesh(replace(CASES[0], versions=None))
