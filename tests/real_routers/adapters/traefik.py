"""Traefik, with each of the three formats that it serves."""

import json
from types import MappingProxyType

import urllib3

from daemon.sandbox.cluster import crds
from daemon.sandbox.traffic.traefik import Traefik
from tests.real_routers.adapter import Adapter
from tests.support import apps, routes
from tests.support.workloads import PORT

_FORMER_GROUP = "traefik.containo.us"


class _Traefik(Adapter):
    needs = ("TRAEFIK",)
    server = Traefik
    providers = ("kubernetesingressnginx", "kubernetescrd", "kubernetesgateway")

    def start(self):
        [self.program] = self.paths.values()
        traefik = self.server(
            self.sandbox, native_lb=False, executable=self.program, providers=self.providers
        )
        self.traefik = self.cleanup.enter_context(traefik)

    def settings(self, namespace):
        return {"witnesses": [{"type": "traefik", "url": self.traefik.api_url}]}

    def admin(self):
        """The witness, the URL that it is given, what it asks there, and the version."""
        version = urllib3.request("GET", f"{self.traefik.api_url}/api/version").json()["Version"]
        return "traefik", self.traefik.api_url, "/api/rawdata", version

    def url(self, namespace):
        return self.traefik.url

    def frozen(self):
        return self.traefik.cut_off()


class TraefikIngress(_Traefik):
    name = "traefik-ingress"
    cannot = MappingProxyType({"mirror_route": "the NGINX router has no mirror routes"})

    @property
    def uses_terminating_pods(self):
        return self.admin()[-1].removeprefix("v") in {f"3.7.{patch}" for patch in range(5)}

    def routing(self, namespace):
        return apps.NGINX

    def routes(self, namespace, first, second):
        return self.plain_routes(namespace, first)

    def plain_routes(self, namespace, service):
        return [routes.ingress("app", namespace, service)]


class TraefikService(_Traefik):
    name = "traefik-service"
    cannot = MappingProxyType(
        dict.fromkeys(("header_route", "mirror_route"), "a TraefikService has only weights")
    )

    def routing(self, namespace):
        return apps.TRAEFIK

    def routes(self, namespace, first, second):
        weighted, route = routes.traefik_split(namespace, **{first: 100, second: 0})
        for entry in weighted["spec"]["weighted"]["services"]:
            del entry["nativeLB"]
        return [weighted, route]

    def plain_routes(self, namespace, service):
        _, route = routes.traefik_split(namespace)
        route["spec"]["routes"][0]["services"] = [{"name": service, "port": PORT}]
        return [route]


class _Traefik2(Traefik):
    def _settings(self):
        return {name: v for name, v in super()._settings().items() if "asdefault" not in name}


class OldTraefikService(TraefikService):
    """Traefik 2, with its kinds in their former group."""

    name = "traefik-2"
    needs = ("TRAEFIK_2",)
    providers = ("kubernetescrd",)
    server = _Traefik2
    # It reads Endpoints, and not EndpointSlices.
    extra_controllers = ("endpoint",)

    def start(self):
        found = (each for each in crds.definitions() if each["spec"]["group"] == "traefik.io")
        self.sandbox.install_crds(_in_former_group(list(found)))
        super().start()

    def routing(self, namespace):
        return {"traefik": apps.TRAEFIK["traefik"] | {"apiGroup": _FORMER_GROUP}}

    def routes(self, namespace, first, second):
        return _in_former_group(super().routes(namespace, first, second))

    def plain_routes(self, namespace, service):
        return _in_former_group(super().plain_routes(namespace, service))

    def settings(self, namespace):
        kinds = [f"{kind}.{_FORMER_GROUP}" for kind in ("TraefikService", "IngressRoute")]
        return super().settings(namespace) | {"source": {"kinds": kinds}}


def _in_former_group(objects):
    return json.loads(json.dumps(objects).replace("traefik.io", _FORMER_GROUP))


class TraefikGateway(_Traefik):
    name = "traefik-gateway"
    cannot = MappingProxyType({"mirror_route": "Traefik has no RequestMirror filter"})

    def routing(self, namespace):
        return apps.GATEWAY

    def routes(self, namespace, first, second):
        return routes.gateway_split(namespace, **{first: 100, second: 0})

    def plain_routes(self, namespace, service):
        return routes.gateway_split(namespace, **{service: 1})


ADAPTERS = [TraefikIngress, TraefikService, TraefikGateway, OldTraefikService]
