import pytest

from plans.traffic import HeaderMatch, Matcher
from tests.routers.cases.apisix import CASES
from tests.support.mesh import Mesh
from tests.support.router_cases import CANARY, HEADER_ROUTE


def test_a_header_route_keeps_the_users_expressions_plugins_and_class():
    mesh = Mesh(CASES[0])
    header = HeaderMatch(name="X-Version", matcher=Matcher(type="prefix", value="1.2"))
    mesh.write(0, routes=[HEADER_ROUTE.model_copy(update={"headers": (header,)})])
    (made,) = mesh.made.values()
    (rule,) = made["spec"]["http"]
    assert [each["value"] for each in rule["match"]["exprs"]] == ["2", r"^1\.2"]
    assert rule["backends"] == [{"serviceName": CANARY, "servicePort": 80, "weight": 100}]
    assert (rule["priority"], rule["plugins"]) == (4, [{"name": "cors", "enable": True}])
    assert made["spec"]["ingressClassName"] == "apisix"


def report(obj, type, status="True", generation=2):
    condition = {"type": type, "status": status, "observedGeneration": generation}
    obj["metadata"]["generation"] = 2
    obj["status"] = {"conditions": [condition | {"reason": "SyncFailed"}]}


@pytest.mark.parametrize("type", ["Accepted", "ResourcesAvailable"])
def test_status_must_acknowledge_the_route_and_its_header_routes(type):
    mesh = Mesh(CASES[0])
    mesh.write(10, routes=[HEADER_ROUTE])
    base, (made,) = mesh.users[mesh.router.key], mesh.made.values()

    def fault():
        return mesh.router.unaccepted(mesh.splits[-1], mesh.workspace())

    report(base, type, generation=1)
    assert "shop/web has not reported" in fault()
    report(base, type)
    assert "shop/web-testers has not reported" in fault()
    report(made, type, status="False")
    assert "SyncFailed" in fault()
    report(made, type)
    assert fault() is None
