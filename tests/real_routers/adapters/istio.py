"""istiod (ISTIOD, which is `pilot-discovery`) with Envoy (ENVOY), as a gateway and as a sidecar."""

import urllib3

from daemon.sandbox.traffic.load import Load
from tests.real_routers.adapter import Adapter
from tests.real_routers.envoy.istiod import NAMESPACE, Istiod, resource
from tests.support import apps, routes
from tests.support.kubelet import kubelet
from tests.support.waiting import eventually
from tests.support.workloads import PORT

ISTIO = "networking.istio.io/v1"
GATEWAY_PORT = 18000
_ADMIN_PORT = 15000


def to(service, weight=None, *, port=PORT, **more):
    entry = {"destination": {"host": service, "port": {"number": port}, **more}}
    return entry if weight is None else entry | {"weight": weight}


class _Istio(Adapter):
    """The witness finds the proxies by `pods:`, and asks them by port-forward."""

    needs = ("ISTIOD", "ENVOY")
    picks_by_chance = True
    kind, port, replicas = "router", GATEWAY_PORT, 1

    def start(self):
        istiod = self.cleanup.enter_context(Istiod(self.sandbox, self.paths))
        node = self.cleanup.enter_context(kubelet(self.sandbox, NAMESPACE))
        self.sandbox.apply(*self.installation(), namespace=NAMESPACE)
        names = (f"{self.kind}-{index}" for index in range(self.replicas))
        self.proxies = [istiod.proxy(self.kind, name, [self.port]) for name in names]
        for proxy in self.proxies:
            node.pod_ports[proxy.name, _ADMIN_PORT] = "127.0.0.1", proxy.admin_port

    def installation(self):
        return []

    def settings(self, namespace):
        pods = {"namespace": NAMESPACE, "selector": f"istio={self.kind}"}
        return {"witnesses": [{"type": "envoy", "controlPlane": "istio", "pods": pods}]}

    def url(self, namespace):
        return f"http://{self.proxies[-1].address}:{self.port}"

    def wait_until_known(self, namespace):
        def knows(proxy):
            return namespace in urllib3.request("GET", f"{proxy.admin_url}/clusters").data.decode()

        eventually(lambda: all(map(knows, self.proxies)))
        eventually(lambda: not self.load(namespace).sample(1).failed)

    def frozen(self):
        """Only the replica that gets the requests, so that the other's word must not count."""
        return self.proxies[-1].relay.paused()


class IstioGateway(_Istio):
    """A split by Service, on two replicas."""

    name = "istio-gateway"
    replicas = 2

    def installation(self):
        server = {"port": {"number": self.port, "name": "http", "protocol": "HTTP"}, "hosts": ["*"]}
        return [
            resource(ISTIO, "Gateway", "public", selector={"istio": "router"}, servers=[server])
        ]

    def routing(self, namespace):
        return {"istio": {"virtualService": {"name": "app", "routes": ["primary"]}}}

    def routes(self, namespace, first, second):
        primary = {"name": "primary", "route": [to(first, 100), to(second, 0)]}
        return [self.virtual_service(namespace, primary)]

    def plain_routes(self, namespace, service):
        return [self.virtual_service(namespace, {"route": [to(service)]})]

    def virtual_service(self, namespace, *http, name="app"):
        spec = {
            "hosts": [f"{namespace}.test"],
            "gateways": [f"{NAMESPACE}/public"],
            "http": [*http],
        }
        return resource(ISTIO, "VirtualService", name, **spec)

    def load(self, namespace, **options):
        return Load(self.url(namespace), f"{namespace}.test", **options)


class IstioDelegate(IstioGateway):
    """The Rollout names a VirtualService to which another hands the requests under /shop."""

    name = "istio-delegate"
    replicas = 1

    def routes(self, namespace, first, second):
        shop = {
            "name": "shop",
            "match": [{"uri": {"prefix": "/shop"}}],
            "delegate": {"name": "app"},
        }
        primary = {"name": "primary", "route": [to(first, 100), to(second, 0)]}
        return [
            self.virtual_service(namespace, shop, name="root"),
            resource(ISTIO, "VirtualService", "app", http=[primary]),
        ]

    def url(self, namespace):
        return f"{super().url(namespace)}/shop"


class IstioSidecar(_Istio):
    """A split by subset, for a client that calls the Service `app`."""

    name = "istio-sidecar"
    kind, port = "sidecar", PORT

    def routing(self, namespace):
        subsets = {"name": "app", "stableSubsetName": "first", "canarySubsetName": "second"}
        return {"istio": {"virtualService": {"name": "app"}, "destinationRule": subsets}}

    def routes(self, namespace, first, second):
        subsets = [{"name": name, "labels": {"app": "app"}} for name in ("first", "second")]
        return [
            resource(ISTIO, "DestinationRule", "app", host="app", subsets=subsets),
            *self._app([to("app", 100, subset="first"), to("app", 0, subset="second")]),
        ]

    def plain_routes(self, namespace, service):
        return self._app([to(service)])

    def load(self, namespace, **options):
        return Load(self.url(namespace), f"app.{namespace}", **options)

    def _app(self, route):
        spec = {"hosts": ["app"], "http": [{"route": route}]}
        return [self.service("app"), resource(ISTIO, "VirtualService", "app", **spec)]


class IstioGatewayApi(_Istio):
    name = "istio-gateway-api"

    def installation(self):
        return gateway_api(http=("HTTP", 80, self.port))

    def routing(self, namespace):
        return apps.GATEWAY

    def routes(self, namespace, first, second):
        return self._route(namespace, **{first: 100, second: 0})

    def plain_routes(self, namespace, service):
        return self._route(namespace, **{service: 1})

    def settings(self, namespace):
        (witness,) = super().settings(namespace)["witnesses"]
        return {"witnesses": [witness | {"routers": ["gateway"]}]}

    def _route(self, namespace, **weights):
        (route,) = routes.gateway_split(namespace, **weights)
        route["spec"]["parentRefs"] = [{"name": "public", "namespace": NAMESPACE}]
        return [route]


def gateway_api(**listeners):
    """The Gateway `public`, for proxies that are deployed already.

    Each listener is a protocol, the Service's port and the proxies' port.
    """
    ports = [
        {"name": name, "port": port, "targetPort": target}
        for name, (_, port, target) in listeners.items()
    ]
    anywhere = {"namespaces": {"from": "All"}}
    spec = {
        "gatewayClassName": "istio",
        "addresses": [{"type": "Hostname", "value": f"public.{NAMESPACE}.svc.cluster.local"}],
        "listeners": [
            {"name": name, "protocol": protocol, "port": port, "allowedRoutes": anywhere}
            for name, (protocol, port, _) in listeners.items()
        ],
    }
    return [
        resource("v1", "Service", "public", selector={"istio": "router"}, ports=ports),
        resource("gateway.networking.k8s.io/v1", "Gateway", "public", **spec),
    ]


ADAPTERS = [IstioGateway, IstioDelegate, IstioSidecar, IstioGatewayApi]
