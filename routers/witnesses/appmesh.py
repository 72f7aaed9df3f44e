"""Confirms an App Mesh split from the routes that AWS holds."""

from typing import Any

from plans.objects import Obj, dig, key_of
from plans.traffic import Proof
from routers.appmesh import AppMeshRouter, weighted_targets
from routers.base import Router
from routers.witnesses.aws import explained
from routers.witnesses.base import NotConfirmed, Question, Witness, WitnessSettings


class AppMeshSettings(WitnessSettings):
    # By default, the region in the route's ARN.
    region: str | None = None


class AppMeshWitness(Witness[AppMeshSettings]):
    type = "appmesh"
    settings_model = AppMeshSettings
    proof = Proof.PROGRAMMED
    interval = 1.0

    def applies(self, router: Router[Any]) -> bool:
        return isinstance(router, AppMeshRouter)

    def confirm(self, question: Question) -> None:
        router, objects = question.router, question.objects
        assert isinstance(router, AppMeshRouter)
        virtual_router = objects.read(router.virtual_router(objects))
        backends = {_aws_name(objects.read(key)): name for name, key in router.nodes.items()}
        for name in router.targets(virtual_router):
            route = self._describe(virtual_router, name)
            if (status := route["status"]["status"]) != "ACTIVE":
                raise NotConfirmed(f"App Mesh route {name} is {status}")
            seen = {
                backends.get(target["virtualNode"], target["virtualNode"]): target["weight"]
                for target in weighted_targets(route["spec"])
            }
            if seen != question.split.weights:
                shares = ", ".join(f"{node} {weight}" for node, weight in sorted(seen.items()))
                raise NotConfirmed(f"App Mesh route {name} has {shares or 'no targets'}")

    def _describe(self, virtual_router: Obj, name: str) -> Obj:
        arn = dig(virtual_router, "status", "routeARNs", name)
        if not arn:
            raise NotConfirmed(f"{key_of(virtual_router)} has no ARN for route {name} yet")
        # arn:aws:appmesh:REGION:ACCOUNT:mesh/MESH[@OWNER]/virtualRouter/ROUTER/route/ROUTE
        *_, region, _, resource = arn.split(":")
        mesh, router_name, route_name = resource.split("/")[1::2]
        mesh, _, owner = mesh.partition("@")
        with explained(self.type, "appmesh"):
            reply = self.clients.aws("appmesh", self.settings.region or region).describe_route(
                meshName=mesh,
                virtualRouterName=router_name,
                routeName=route_name,
                **({"meshOwner": owner} if owner else {}),
            )
        route: Obj = reply["route"]
        return route


def _aws_name(node: Obj) -> str:
    key = key_of(node)
    return str(dig(node, "spec", "awsName", default=f"{key.name}_{key.namespace}"))
