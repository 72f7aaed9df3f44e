"""Asking a proxy's pods through the real API server, which reaches a stand-in kubelet."""

import os
import resource
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from daemon.cluster.client import Client
from daemon.cluster.witness_clients import WitnessClients
from plans.objects import POD
from routers.witnesses.base import NotConfirmed
from routers.witnesses.replicas import Replicas, ReplicaSettings
from tests.support import apps, workloads
from tests.support.apps import PAUSE, weight
from tests.support.kubectl import variant
from tests.support.kubelet import kubelet
from tests.support.tunnel import tunnel
from tests.support.waiting import eventually

LARGE = os.urandom(3 << 20)
SELECT_LIMIT = 1024


class Admin(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/silent":
            self.rfile.read()
            return
        self.send_response(200)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(LARGE if self.path == "/large" else b"small")

    def log_message(self, *_):
        pass


@pytest.fixture
def node(sandbox, namespace):
    """With two ready pods of a proxy on it."""
    with kubelet(sandbox, namespace) as running:
        for name in ("proxy-a", "proxy-b"):
            metadata = {"name": name, "labels": {"app": "proxy"}}
            spec = workloads.pod_spec("v1") | {"nodeName": namespace}
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
            sandbox.apply(pod, namespace=namespace)
        clients = WitnessClients(sandbox.client, namespace)
        eventually(lambda: len(clients.ready_pods(namespace, "app=proxy")) == 2)
        yield running


@pytest.fixture
def port(node):
    with ThreadingHTTPServer(("127.0.0.1", 0), Admin) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        node.ports[server.server_port] = "127.0.0.1"
        yield server.server_port
        server.shutdown()


def pods(namespace, port):
    return {"namespace": namespace, "selector": "app=proxy", "port": port, "portForward": True}


def replicas(client, namespace, port, timeout=30):
    settings = ReplicaSettings(type="proxy", pods=pods(namespace, port), timeout=timeout)
    return Replicas(settings, WitnessClients(client, namespace), port)


def sockets():
    links = set()
    for each in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            links.add(str(each.readlink()))
    return {link for link in links if link.startswith("socket:")}


def test_a_release_is_confirmed_by_each_ready_pod(team, node):
    api = urlsplit(team.traefik.api_url)
    node.ports[api.port] = api.hostname
    witnesses = [{"type": "traefik", "pods": pods(team.namespace, api.port)}]
    strategy = apps.canary(weight(20), PAUSE)
    team.deploy(apps.rollout("v1", strategy), apps.network(team.namespace), witnesses=witnesses)
    assert set(node.asked) == {"proxy-a", "proxy-b"}

    eventually(lambda: not node.open)
    node.ports.clear()
    team.push(apps.rollout("v2", strategy))
    team.wait(confirmedWeight=0, says="traefik pod proxy-a cannot be reached")
    node.ports[api.port] = api.hostname
    team.wait(phase="Paused", confirmedWeight=20, proof="programmed")


@pytest.mark.parametrize("scheme", ["http", "socks5", None])
def test_a_forward_takes_the_proxy_that_other_requests_take(
    sandbox, namespace, node, port, tmp_path, monkeypatch, scheme
):
    with tunnel(sandbox.control_plane.port) as proxy, monkeypatch.context() as patch:
        patch.setenv("https_proxy", f"http://{proxy.address}")
        patch.setenv("no_proxy", "example.com")
        cluster = {"proxy-url": f"{scheme}://{proxy.address}"} if scheme else {}
        config = variant(sandbox.kubeconfig, tmp_path / "config", cluster=cluster)
        first = replicas(Client.connect(str(config)), namespace, port).ready()[0]
        proxy.asked.clear()
        assert first.get("/large", parse=bytes) == LARGE
        assert len(proxy.asked) == (1 if scheme else 0)


def test_replies_arrive_whole_and_nothing_is_left_open(sandbox, namespace, node, port):
    outsider = sandbox.user("outsider", namespace=namespace, rbac=[]).connect()
    proxies = replicas(sandbox.client, namespace, port)
    first = proxies.ready()[0]
    outsider.path(POD.key(namespace, "proxy-a"))
    threads, before = set(threading.enumerate()), sockets()

    for node.abrupt in (False, True):
        assert first.get("/large", parse=bytes) == LARGE
        for _ in range(5):
            assert first.get("/small", parse=bytes) == b"small"
    with pytest.raises(NotConfirmed, match="did not answer within"):
        replicas(sandbox.client, namespace, port, timeout=0.2).ready()[0].get("/silent")
    with pytest.raises(NotConfirmed, match="403"):
        WitnessClients(outsider, namespace).port_forward(first.pod, port)
    with WitnessClients(sandbox.client, namespace).port_forward(first.pod, port) as abandoned:
        abandoned.sendall(b"GET /large HTTP/1.0\r\n\r\n")
        assert abandoned.recv(4) == b"HTTP"
    node.ports.clear()
    with pytest.raises(NotConfirmed, match="cannot be reached"):
        first.get("/small")

    eventually(lambda: node.open == 0 and set(threading.enumerate()) <= threads)
    # The sandbox's own clients share this process, and may have opened a connection meanwhile.
    eventually(lambda: len(sockets() - before) <= 1)

    sandbox.node.set_ready(namespace, "proxy-a", False)
    eventually(lambda: [str(each) for each in proxies.ready()] == ["proxy pod proxy-b"])


def test_it_works_in_a_process_with_many_open_files(sandbox, namespace, port):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2 * SELECT_LIMIT), limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for _ in range(SELECT_LIMIT):
            stack.enter_context(Path(os.devnull).open())
        first = replicas(sandbox.client, namespace, port, timeout=10).ready()[0]
        assert first.get("/small", parse=bytes) == b"small"
