"""App Mesh's two confirmations, on replies that botocore checks against AWS's schema."""

from datetime import UTC, datetime
from types import SimpleNamespace

import boto3
import pytest
from botocore.stub import Stubber

from plans.objects import key_of
from plans.workspace import FixedObjects, Workspace
from routers.witnesses.appmesh import AppMeshSettings, AppMeshWitness
from tests.routers.cases.appmesh import CASES
from tests.support.questions import answer, question
from tests.support.router_cases import split_for

ARN = "arn:aws:appmesh:eu-west-1:111122223333:mesh/m@444455556666/virtualRouter/r_shop/route/main"
CALL = {
    "meshName": "m",
    "meshOwner": "444455556666",
    "virtualRouterName": "r_shop",
    "routeName": "main",
}
ROUTER = CASES[0].build()
SPLIT = split_for(ROUTER, 30)


def acknowledged():
    objects = CASES[0].load()
    for obj in objects:
        obj["metadata"]["generation"] = 2
        active = {"type": f"{obj['kind']}Active", "status": "True"}
        obj["status"] = {"observedGeneration": 2, "conditions": [active]}
    objects[1]["status"]["routeARNs"] = {"main": ARN}
    return objects


def route(status="ACTIVE", **weights):
    targets = [{"virtualNode": f"{node}_shop", "weight": w} for node, w in weights.items()]
    now, owner = datetime.now(UTC), CALL["meshOwner"]
    metadata = {"arn": ARN, "uid": "u", "version": 1, "createdAt": now, "lastUpdatedAt": now}
    return {
        **{name: CALL[name] for name in ("meshName", "virtualRouterName", "routeName")},
        "metadata": metadata | {"meshOwner": owner, "resourceOwner": owner},
        "spec": {"httpRoute": {"match": {}, "action": {"weightedTargets": targets}}},
        "status": {"status": status},
    }


@pytest.fixture(scope="module")
def client():
    return boto3.client("appmesh", region_name="eu-west-1")


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (route(old=70, new=30), "confirmed"),
        (route(old=100, new=0), "App Mesh route main has canary 0, stable 100"),
        (route(new=30), "App Mesh route main has canary 30"),
        (route("INACTIVE", old=70, new=30), "App Mesh route main is INACTIVE"),
        ("ForbiddenException", "AWS denies appmesh:DescribeRoute"),
        ("TooManyRequestsException", "AWS is throttling"),
    ],
)
def test_only_an_active_route_with_the_whole_split_confirms(client, reply, said):
    clients = SimpleNamespace(aws=lambda _, region: {"eu-west-1": client}[region])
    witness = AppMeshWitness(AppMeshSettings(type="appmesh"), clients)
    with Stubber(client) as stubber:
        if isinstance(reply, str):
            stubber.add_client_error("describe_route", reply)
        else:
            stubber.add_response("describe_route", {"route": reply}, CALL)
        assert answer(witness, question(ROUTER, SPLIT, objects=acknowledged())).startswith(said)


@pytest.mark.parametrize("index", [1, 2, 3])
def test_the_router_and_both_nodes_must_acknowledge_their_generation(index):
    objects = acknowledged()
    workspace = Workspace(FixedObjects(objects))
    assert ROUTER.unaccepted(SPLIT, workspace) is None
    objects[index]["metadata"]["generation"] = 3
    assert str(key_of(objects[index])) in ROUTER.unaccepted(SPLIT, workspace)


def test_no_pod_belongs_to_both_nodes_at_rest():
    same = tuple(backend.model_copy(update={"revision": "v1"}) for backend in SPLIT.backends)
    workspace = Workspace(FixedObjects(acknowledged()))
    ROUTER.write(SPLIT.model_copy(update={"backends": same}), workspace)
    stable, canary = (workspace.read(key)["spec"]["podSelector"] for key in ROUTER.nodes.values())
    assert stable["matchLabels"] == {"app": "web", "rollouts-pod-template-hash": "v1"}
    assert canary["matchLabels"] == {"app": "web", "rollouts-pod-template-hash": "canary-hash"}
