"""Envoy Gateway (ENVOY_GATEWAY, linked statically) with two replicas of Envoy (ENVOY)."""

import base64
import json
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from daemon.sandbox.cluster import crds
from daemon.sandbox.process import Process, answers
from plans.objects import SECRET
from tests.real_routers.adapter import Adapter
from tests.real_routers.envoy.istiod import resource
from tests.real_routers.envoy.proxy import Envoy
from tests.support import apps, routes, workloads
from tests.support.kubelet import kubelet

NAMESPACE = "envoy-gateway-system"
_GROUP, _GATEWAY_API = "gateway.envoyproxy.io", "gateway.networking.k8s.io/v1"
_ADMIN_PORT, _XDS_PORT, _PROBE_PORT = 19000, 18000, 8081
# The controller takes port 8080 of every address, for metrics that cannot be turned off.
_APP_PORT = 8090
# Envoy takes the second for the first. On one port, it would meet the Gateway's own Service.
_LISTENER_PORT, _ENVOY_PORT = 80, 10080
_CONFIG = {
    "apiVersion": f"{_GROUP}/v1alpha1",
    "kind": "EnvoyGateway",
    "gateway": {"controllerName": f"{_GROUP}/gatewayclass-controller"},
    "provider": {
        "type": "Kubernetes",
        "kubernetes": {"leaderElection": {"disable": True}, "topologyInjector": {"disable": True}},
    },
    "telemetry": {"metrics": {"prometheus": {"disable": True}}},
}


class EnvoyGateway(Adapter):
    """The replicas share a port, so the kernel deals connections to them as a balancer would."""

    name = "envoy-gateway"
    needs = ("ENVOY_GATEWAY", "ENVOY")
    picks_by_chance = True

    def start(self):
        self.install(NAMESPACE, "public", HTTP=_LISTENER_PORT)
        node = self.cleanup.enter_context(kubelet(self.sandbox, NAMESPACE))
        self.proxies = []
        for name in ("proxy-0", "proxy-1"):
            self.sandbox.apply(_pod(name), namespace=NAMESPACE)
            self.proxies.append(self.proxy(name))
            node.pod_ports[name, _ADMIN_PORT] = "127.0.0.1", self.proxies[-1].admin_port

    def install(self, namespace, name, **ports):
        """The controller and one Gateway, which has a listener for each protocol."""
        row = crds.Served(_GROUP, "v1alpha1", "EnvoyProxy")
        self.sandbox.install_crds([crds.schemaless(row, row.kinds)])
        self.sandbox.create_namespace(NAMESPACE)
        self.sandbox.apply(*_installation(name, ports), namespace=namespace)
        self._gateway = f"{namespace}/{name}"
        self._start_controller()

    def proxy(self, name):
        certificates = self._unpack("envoy", self.sandbox.new_folder("certificates"))
        identity = {"id": name, "cluster": self._gateway}
        envoy = Envoy(self.sandbox, self.paths["ENVOY"], identity, _XDS_PORT, certificates)
        return self.cleanup.enter_context(envoy)

    def version(self):
        command = [self.paths["ENVOY_GATEWAY"], "version", "--output=json"]
        said = subprocess.run(command, check=True, capture_output=True).stdout
        return json.loads(said)["envoyGatewayVersion"]

    def routing(self, namespace):
        return apps.GATEWAY

    def routes(self, namespace, first, second):
        return self._route(namespace, **{first: 100, second: 0})

    def plain_routes(self, namespace, service):
        return self._route(namespace, **{service: 1})

    def service(self, name):
        service = workloads.service(name)
        service["spec"]["ports"][0]["port"] = _APP_PORT
        return service

    def adjust(self, rollout):
        _declare_port(rollout["spec"]["template"]["spec"])

    def settings(self, namespace):
        pods = {"namespace": NAMESPACE, "selector": "app=proxy"}
        return {"witnesses": [{"type": "envoy", "controlPlane": "envoy-gateway", "pods": pods}]}

    def url(self, namespace):
        return f"http://127.0.0.1:{_ENVOY_PORT}"

    @contextmanager
    def frozen(self):
        """The controller goes on, and reports each change as accepted."""
        with ExitStack() as stack:
            for proxy in self.proxies:
                stack.enter_context(proxy.relay.paused())
            yield

    def _route(self, namespace, **weights):
        (route,) = routes.gateway_split(namespace, **weights)
        route["spec"]["parentRefs"] = [{"name": "public", "namespace": NAMESPACE}]
        for backend in route["spec"]["rules"][0]["backendRefs"]:
            backend["port"] = _APP_PORT
        return [route]

    def _start_controller(self):
        """Its paths are fixed, so it has a root folder of its own, as in its image."""
        sandbox, root = self.sandbox, self.sandbox.new_folder("envoy-gateway")
        for path in (sandbox.kubeconfig, sandbox.folder / "certificates" / "apiserver.crt"):
            copy = root / path.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        program = Path(shutil.copy(self.paths["ENVOY_GATEWAY"], root / "envoy-gateway"))
        self.cleanup.callback(program.unlink)
        (root / "config.yaml").write_text(json.dumps(_CONFIG))
        inside = ["unshare", f"--root={root}", "/envoy-gateway"]
        environment = {"KUBECONFIG": str(sandbox.kubeconfig), "KUBERNETES_SERVICE_HOST": ""}
        environment["HOME"] = "/"
        certgen = [*inside, "certgen", "--disable-topology-injector"]
        subprocess.run(certgen, env=environment, check=True)
        self._unpack("envoy-gateway", root / "certs")
        command = [*inside, "server", "--config-path=/config.yaml"]
        process = Process(command, root / "controller.log", environment)
        self.cleanup.callback(process.stop)
        process.wait_until(lambda: answers(f"http://127.0.0.1:{_PROBE_PORT}/readyz"))

    def _unpack(self, secret, folder):
        folder.mkdir(exist_ok=True)
        for name, data in self.sandbox.client.get(SECRET.key(NAMESPACE, secret))["data"].items():
            (folder / name).write_bytes(base64.b64decode(data))
        return folder


def _installation(name, ports):
    # We run the proxies, so the controller's own Deployment stays empty.
    own = {"envoyDeployment": {"replicas": 0}, "envoyService": {"type": "ClusterIP"}}
    anywhere = {"allowedRoutes": {"namespaces": {"from": "All"}}}
    return [
        resource(
            f"{_GROUP}/v1alpha1",
            "EnvoyProxy",
            name,
            provider={"type": "Kubernetes", "kubernetes": own},
            telemetry={"accessLog": {"disable": True}},
        ),
        resource(_GATEWAY_API, "GatewayClass", "envoy", **_CONFIG["gateway"]),
        resource(
            _GATEWAY_API,
            "Gateway",
            name,
            gatewayClassName="envoy",
            infrastructure={"parametersRef": {"group": _GROUP, "kind": "EnvoyProxy", "name": name}},
            listeners=[
                {"name": protocol.lower(), "protocol": protocol, "port": port, **anywhere}
                for protocol, port in ports.items()
            ],
        ),
    ]


def _declare_port(pod_spec):
    pod_spec["containers"][0]["ports"] = [{"containerPort": _APP_PORT}]


def _pod(name):
    pod = resource("v1", "Pod", name, **workloads.pod_spec("v1"), nodeName=NAMESPACE)
    pod["metadata"]["labels"] = {"app": "proxy"}
    _declare_port(pod["spec"])
    return pod


ADAPTERS = [EnvoyGateway]
