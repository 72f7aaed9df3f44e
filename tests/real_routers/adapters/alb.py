"""The AWS load balancer controller on moto. A stand-in for the ALB serves what it programs.

ALB_CONTROLLER is the program. ALB_CONTROLLER_SOURCE is its repository, for a CRD.
"""

import threading
from contextlib import contextmanager
from functools import cached_property
from types import MappingProxyType

import yaml

from daemon.sandbox.node.follow import follow
from daemon.sandbox.process import Process, answers, flags
from daemon.sandbox.traffic.load import Load
from plans.objects import INGRESS, SERVICE, Kind
from tests.real_routers.adapter import Adapter
from tests.support import workloads
from tests.support.fake_aws import Aws
from tests.support.fake_aws.api import REGION
from tests.support.fake_aws.proxy import AlbProxy
from tests.support.fake_aws.readiness_gates import ask_for_gates, pod_webhook
from tests.support.fake_aws.rules import PREFIX
from tests.support.fake_aws.target_health import TargetHealth

_NODE = Kind("", "Node").key("", "sandbox")
_PARAMS_CRD = "config/crd/bases/elbv2.k8s.aws_ingressclassparams.yaml"
_APIS = (
    "EC2",
    "Elastic Load Balancing v2",
    "ACM",
    "STS",
    "Resource Groups Tagging API",
    "Route 53",
)
_FEATURES_OFF = ("NLBGatewayAPI", "ALBGatewayAPI", "EnableServiceController")
_NO_MIRROR = {"mirror_route": "an ALB cannot mirror requests"}


class _Alb(Adapter):
    needs = ("ALB_CONTROLLER", "ALB_CONTROLLER_SOURCE")

    def start(self):
        self.aws = self.cleanup.enter_context(Aws())
        self.health = TargetHealth(self.aws, self._passes)
        self._failing, self._proxies, self._node_ports = set(), {}, {}
        ec2 = self.aws.elbv2.ec2_backend
        subnets = ec2.describe_subnets()[:2]
        group = ec2.create_security_group(self.name, self.name, subnets[0].vpc_id)
        self._placement = {"subnets": ",".join(s.id for s in subnets), "security-groups": group.id}
        self._prepare_cluster()
        self._start_controller(subnets[0].vpc_id)

    def routing(self, namespace):
        return {"alb": {"ingress": "app", "rootService": "root", "servicePort": workloads.PORT}}

    def routes(self, namespace, first, second):
        return [self.ingress(namespace, {"name": "root", "port": {"name": "use-annotation"}})]

    def plain_routes(self, namespace, service):
        return [self.ingress(namespace, {"name": service, "port": {"number": workloads.PORT}})]

    def ingress(self, host, service):
        path = {"path": "/", "pathType": "Prefix", "backend": {"service": service}}
        return {
            "apiVersion": "networking.k8s.io/v1",
            "kind": "Ingress",
            "metadata": {"name": "app", "annotations": self.placement},
            "spec": {
                "ingressClassName": "alb",
                "rules": [{"host": host, "http": {"paths": [path]}}],
            },
        }

    @property
    def placement(self):
        """The annotations that put a load balancer in moto's network."""
        return {f"{PREFIX}/{name}": value for name, value in self._placement.items()}

    @cached_property
    def certificate(self):
        """The ARN of one that an HTTPS listener can have."""
        from moto.acm.models import acm_backends

        acm = acm_backends[self.aws.elbv2.account_id][REGION]
        return acm.request_certificate("*.example.com", None, [], [])

    def settings(self, namespace):
        return {"witnesses": [{"type": "elbv2", "services": True}], "env": self.aws.env}

    def url(self, namespace):
        status = self.sandbox.client.get(INGRESS.key(namespace, "app"))["status"]
        return self._url_of(status["loadBalancer"]["ingress"][0]["hostname"])

    def load_on(self, hostname, host):
        return Load(self._url_of(hostname), host)

    def frozen(self):
        # Stopping the process would hang its webhook, and with it every new pod.
        return self._relay.paused()

    @contextmanager
    def failing_checks(self, namespace, version):
        self._failing.add((namespace, version))
        try:
            yield
        finally:
            self._failing.remove((namespace, version))

    def _url_of(self, hostname):
        if hostname not in self._proxies:
            proxy = AlbProxy(self.aws, self.health, hostname, self._locate)
            self._proxies[hostname] = self.cleanup.enter_context(proxy)
        return self._proxies[hostname].url

    def _passes(self, target):
        pods = (pod for pod in self.sandbox.node.pods() if pod.address == target)
        return not any((pod.key.namespace, pod.version) in self._failing for pod in pods)

    def _locate(self, target, port):
        """A node port leads where its Service's cluster IP does."""
        return self._node_ports[port] if target.startswith("i-") else f"{target}:{port}"

    def _note_node_ports(self, service):
        for port in service["spec"].get("ports", ()):
            if "nodePort" in port:
                self._node_ports[port["nodePort"]] = (
                    f"{service['spec']['clusterIP']}:{port['port']}"
                )

    def _prepare_cluster(self):
        sandbox, client, stopped = self.sandbox, self.sandbox.client, threading.Event()
        crd = yaml.safe_load((self.paths["ALB_CONTROLLER_SOURCE"] / _PARAMS_CRD).read_text())
        sandbox.install_crds([crd])
        sandbox.apply(
            {
                "apiVersion": "networking.k8s.io/v1",
                "kind": "IngressClass",
                "metadata": {"name": "alb"},
                "spec": {"controller": "ingress.k8s.aws/alb"},
            }
        )
        client.patch(_NODE, {"spec": {"providerID": f"aws:///{REGION}a/i-0123456789abcdef0"}})
        ready = {"conditions": [{"type": "Ready", "status": "True"}]}
        client.patch(_NODE, {"status": ready}, subresource="status")
        self.cleanup.callback(stopped.set)
        follow(client, SERVICE, self._note_node_ports, lambda _: None, stopped)

    def _start_controller(self, vpc):
        sandbox, plane = self.sandbox, self.sandbox.control_plane
        folder, certificates = sandbox.new_folder("alb"), sandbox.folder / "certificates"
        webhook, probe = sandbox.network.free_port(), sandbox.network.free_port()
        self._relay = self.cleanup.enter_context(sandbox.relay())
        moto = self.aws.env["AWS_ENDPOINT_URL"]
        settings = {
            "kubeconfig": plane.write_kubeconfig(
                folder / "kubeconfig", plane.admin_token, self._relay.port
            ),
            "cluster-name": "sandbox",
            # With these two, it never asks for instance metadata.
            "aws-region": REGION,
            "aws-vpc-id": vpc,
            "aws-api-endpoints": ",".join(f"{api}={moto}" for api in _APIS),
            "feature-gates": ",".join(f"{feature}=false" for feature in _FEATURES_OFF),
            "enable-shield": "false",
            "enable-waf": "false",
            "enable-wafv2": "false",
            "enable-leader-election": "false",
            "enable-backend-security-group": "false",
            "targetgroupbinding-requeue-duration": "1s",
            "metrics-bind-addr": "0",
            "health-probe-bind-addr": f"127.0.0.1:{probe}",
            "webhook-bind-port": webhook,
            "webhook-cert-dir": certificates,
            "webhook-cert-file": "apiserver.crt",
            "webhook-key-file": "apiserver.key",
        }
        self.log = folder / "controller.log"
        process = Process([self.paths["ALB_CONTROLLER"], *flags(settings)], self.log, self.aws.env)
        self.cleanup.callback(process.stop)
        process.wait_until(lambda: answers(f"http://127.0.0.1:{probe}/readyz"))
        sandbox.apply(pod_webhook(sandbox, webhook))


class AlbPods(_Alb):
    """`ip` targets, asked for on the Services, and readiness gates."""

    name = "alb-ip"
    checks_health = True
    cannot = MappingProxyType(
        _NO_MIRROR | {"blue_green": "a switch leaves no healthy target, as `validate` warns"}
    )

    def prepare(self, team):
        ask_for_gates(self.sandbox, team.namespace)

    def service(self, name):
        service = workloads.service(name)
        service["metadata"]["annotations"] = {f"{PREFIX}/target-type": "ip"}
        return service


class AlbNodes(_Alb):
    """`instance` targets, which are the controller's default."""

    name = "alb-instance"
    cannot = MappingProxyType(_NO_MIRROR | {"terminating_pods": "kube-proxy picks the pod"})

    def service(self, name):
        service = workloads.service(name)
        service["spec"]["type"] = "NodePort"
        return service


ADAPTERS = [AlbPods, AlbNodes]
