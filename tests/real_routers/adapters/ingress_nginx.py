"""Two replicas of ingress-nginx, which the witness finds by `pods:` and asks by port-forward.

INGRESS_NGINX is the controller. INGRESS_NGINX_SOURCE is its repository, for the Lua and the
template. NGINX_ROOT is a folder laid out as Debian's `/`, with NGINX, its modules and the Lua
libraries that the controller's image has.
"""

import itertools
import re
import shutil
import socket
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import MappingProxyType

from daemon.sandbox.process import Process, answers, flags
from daemon.sandbox.traffic.relay import Relay
from plans.objects import INGRESS, key_of
from tests.real_routers.adapter import Adapter
from tests.support import apps, routes, workloads
from tests.support.kubelet import kubelet

NAMESPACE = "ingress-nginx"
_STATUS_PORT = 10246
_MODULES = ("ndk_http", "ngx_http_lua", "ngx_http_headers_more_filter")
# The controller's paths are fixed, so each replica has its own /etc and /tmp/nginx.
_MOUNTS = 'mount --bind "$0/etc" /etc && mount --bind "$0/tmp" /tmp/nginx && exec "$@"'
_CONTAINER = ("unshare", "--mount", "--pid", "--kill-child", "--mount-proc", "sh", "-c", _MOUNTS)
_AS_A_USER = ("unshare", "--map-user=101", "--map-group=101")
_KEEPALIVE_SECONDS = 10
_CONFIG = {
    "upstream-keepalive-timeout": str(_KEEPALIVE_SECONDS),
    "use-http2": "false",
    "bind-address": "127.0.0.1",
    "disable-ipv6": "true",
    "worker-processes": "2",
    "max-worker-open-files": "1024",
    "max-worker-connections": "512",
    "disable-access-log": "true",
    "error-log-path": "stderr",
    "http-snippet": "scgi_temp_path /tmp/nginx/scgi; uwsgi_temp_path /tmp/nginx/uwsgi;",
}


class IngressNginx(Adapter):
    name = "ingress-nginx"
    needs = ("INGRESS_NGINX", "INGRESS_NGINX_SOURCE", "NGINX_ROOT")
    cannot = MappingProxyType({"mirror_route": "the NGINX router has no mirror routes"})
    picks_by_chance = True

    def start(self):
        self.sandbox.create_namespace(NAMESPACE)
        self.sandbox.apply(*_installation(), namespace=NAMESPACE)
        node = self.cleanup.enter_context(kubelet(self.sandbox, NAMESPACE))
        self.replicas = [_Replica(self, f"controller-{index}") for index in range(2)]
        for replica in self.replicas:
            node.pod_ports[replica.name, _STATUS_PORT] = "127.0.0.1", replica.ports["status"]
            replica.wait_until_ready(self.cleanup)
        ports = [replica.ports["http"] for replica in self.replicas]
        self.balancer = self.cleanup.enter_context(_Balancer(ports))

    def prepare(self, team):
        # Removing an Ingress reloads NGINX and closes idle connections, so not under load.
        for ingress in team.client.list(INGRESS):
            team.client.delete(key_of(ingress))

    def routing(self, namespace):
        return apps.NGINX

    def routes(self, namespace, first, second):
        return self.plain_routes(namespace, first)

    def plain_routes(self, namespace, service):
        return [routes.ingress("app", namespace, service)]

    def settings(self, namespace):
        pods = {"namespace": NAMESPACE, "selector": "app=controller"}
        idle = {"upstreamKeepaliveTimeout": _KEEPALIVE_SECONDS}
        return {"witnesses": [{"type": "ingress-nginx", "pods": pods, **idle}]}

    def admin(self):
        """The witness, a URL for it, what it asks there, and the version."""
        replica = self.replicas[0]
        version = re.search(r"Release: +v(\S+)", replica.process.log.read_text())[1]
        return "ingress-nginx", replica.status_url, "/configuration/backends", version

    def url(self, namespace):
        return f"http://127.0.0.1:{self.balancer.port}"

    @contextmanager
    def frozen(self):
        with ExitStack() as stack:
            for replica in self.replicas:
                stack.enter_context(replica.relay.paused())
            yield


class _Replica:
    def __init__(self, adapter, name):
        sandbox, self.paths, self.name = adapter.sandbox, adapter.paths, name
        plane, folder = sandbox.control_plane, sandbox.new_folder(name)
        uses = ("http", "https", "status", "stream", "healthz", "default-server", "profiler")
        self.ports = {use: sandbox.network.free_port() for use in uses}
        self.status_url = f"http://127.0.0.1:{self.ports['status']}"
        self.relay = adapter.cleanup.enter_context(sandbox.relay())
        sandbox.apply(_pod(name), namespace=NAMESPACE)
        self._lay_out(folder)
        settings = {f"{use}-port": port for use, port in self.ports.items()} | {
            "kubeconfig": plane.write_kubeconfig(
                folder / "kubeconfig", plane.admin_token, self.relay.port
            ),
            "configmap": f"{NAMESPACE}/controller",
            "healthz-host": "127.0.0.1",
            "profiling": "false",
            "update-status": "false",
            "disable-leader-election": "true",
        }
        self.process = Process(
            [*_CONTAINER, folder, *_AS_A_USER, self.paths["INGRESS_NGINX"], *flags(settings)],
            folder / "controller.log",
            self._environment(),
        )
        adapter.cleanup.callback(self.process.stop)

    def wait_until_ready(self, cleanup):
        self.process.wait_until(lambda: answers(f"{self.status_url}/healthz"))
        # Debian has no Lua module for streams. The controller only needs its list to be taken.
        cleanup.enter_context(socket.create_server(("127.0.0.1", self.ports["stream"])))
        self.process.wait_until(lambda: answers(f"{self.status_url}/is-dynamic-lb-initialized"))

    def _lay_out(self, folder):
        root, etc = self.paths["NGINX_ROOT"], folder / "etc"
        shutil.copytree(self.paths["INGRESS_NGINX_SOURCE"] / "rootfs/etc", etc)
        shutil.copy(root / "etc/nginx/mime.types", etc / "nginx")
        for each in (folder / "tmp", etc / "ingress-controller/telemetry", Path("/tmp/nginx")):
            each.mkdir(parents=True, exist_ok=True)
        (etc / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        modules = "".join(
            f"load_module {root}/usr/lib/nginx/modules/{name}_module.so;\n" for name in _MODULES
        )
        template, first = etc / "nginx/template/nginx.tmpl", etc / "nginx/nginx.conf"
        without_streams = re.sub(r"(?ms)^stream \{.*?^\}", "", template.read_text())
        template.write_text(modules + without_streams)
        uses = ("client_body", "proxy", "fastcgi", "scgi", "uwsgi")
        temporary = "".join(f"{use}_temp_path /tmp/nginx/{use};" for use in uses)
        http = f"http {{ access_log off; {temporary} }}"
        first.write_text(modules + first.read_text().replace("http {}", http))

    def _environment(self):
        root = self.paths["NGINX_ROOT"]
        libraries = [*root.glob("lib/*-linux-gnu"), *root.glob("usr/lib/*-linux-gnu")]
        return {
            "POD_NAMESPACE": NAMESPACE,
            "POD_NAME": self.name,
            "NGINX_BINARY": f"{root}/usr/sbin/nginx",
            "LD_LIBRARY_PATH": ":".join(map(str, libraries)),
            "LUA_PATH": f"{root}/usr/share/lua/5.1/?.lua",
            "LUA_CPATH": ";".join(f"{each}/lua/5.1/?.so" for each in libraries),
        }


class _Balancer(Relay):
    """Gives each new connection to the next replica, as the load balancer in front would."""

    def __init__(self, ports):
        super().__init__(ports[0])
        self._ports = itertools.cycle(ports)

    async def _connect(self, reader, writer):
        self._target = "127.0.0.1", next(self._ports)
        await super()._connect(reader, writer)


def _installation():
    return [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "controller"},
            "data": _CONFIG,
        },
        {
            "apiVersion": "networking.k8s.io/v1",
            "kind": "IngressClass",
            "metadata": {"name": "nginx"},
            "spec": {"controller": "k8s.io/ingress-nginx"},
        },
    ]


def _pod(name):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": "controller"}},
        "spec": workloads.pod_spec("v1") | {"nodeName": NAMESPACE},
    }


ADAPTERS = [IngressNginx]
