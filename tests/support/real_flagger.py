"""The real Flagger (FLAGGER=PATH), and a namespace that it acts on."""

import os
from contextlib import contextmanager

import yaml

from daemon.sandbox.errors import SandboxError
from daemon.sandbox.process import Process, answers, flags
from plans.objects import Kind, dig
from tests.conftest import REAL_CRDS
from tests.support.waiting import eventually

CRDS = REAL_CRDS.parent / "flagger/fluxcd__flagger/artifacts/flagger/crd.yaml"
CANARY = Kind("flagger.app", "Canary")


@contextmanager
def running_flagger(sandbox, kubeconfig, metrics_server="http://127.0.0.1:1"):
    if not sandbox.network.pods_take_connections:
        raise SandboxError("Flagger listens on every address, so it needs a network namespace")
    sandbox.install_crds(yaml.safe_load_all(CRDS.read_text()))
    port = sandbox.network.free_port()
    settings = {"kubeconfig": kubeconfig, "metrics-server": metrics_server, "port": port}
    settings["control-loop-interval"] = "1s"
    process = Process([os.environ["FLAGGER"], *flags(settings)], sandbox.folder / "flagger.log")
    try:
        process.wait_until(lambda: answers(f"http://127.0.0.1:{port}/healthz"))
        yield
    finally:
        process.stop()


class Flagger:
    """A namespace whose files are applied for Flagger to act on."""

    def __init__(self, sandbox, namespace):
        self.sandbox, self.namespace = sandbox, namespace
        self.key = CANARY.key(namespace, "app")
        sandbox.create_namespace(namespace)

    def apply(self, *objects):
        for obj in objects:
            # With the count in it, each apply would wake the Deployment that Flagger keeps at zero.
            is_running = obj["kind"] == "Deployment" and self.sandbox.client.get(self.key)
            spec = {k: v for k, v in obj["spec"].items() if not (is_running and k == "replicas")}
            self.sandbox.apply(obj | {"spec": spec}, namespace=self.namespace)

    def wait(self, phase):
        def reached():
            assert dig(self.sandbox.client.get(self.key), "status", "phase") == phase

        eventually(reached, 180)

    def let_go(self):
        path = self.sandbox.client.path(self.key)
        self.sandbox.client.request("DELETE", path, query={"propagationPolicy": "Orphan"})
