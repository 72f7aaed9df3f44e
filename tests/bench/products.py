"""Weighbridge and the peer, behind one interface. Times are seconds since the epoch."""

import signal
import threading
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import urllib3
import yaml
from prometheus_client.parser import text_string_to_metric_families

from daemon.commands import rollouts, sources
from daemon.sandbox.daemon import Daemon
from daemon.sandbox.node.follow import follow
from daemon.sandbox.process import Process, flags
from daemon.sandbox.repository import Repository
from plans.objects import ROLLOUT, ROLLOUT_STATE, SOURCE_STATE, dig
from tests.bench.figures import BASELINE, OURS, PEER
from tests.bench.usage import usage_of

_HOME = "delivery"
# A wait fails when no Rollout's status has changed for this long.
_STALL_SECONDS = 120


class Sighting(NamedTuple):
    """One status, as the harness's watch delivered it."""

    at: float
    # Which desired state it speaks of.
    subject: str | None
    healthy: bool
    step: int
    message: str


@contextmanager
def frozen(process):
    process.child.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.child.send_signal(signal.SIGCONT)


class Product(ABC):
    """A context manager."""

    def __init__(self, sandbox, name, env):
        self.sandbox, self.client, self.name, self.env = sandbox, sandbox.client, name, env
        self.user = sandbox.user("controller", namespace=_HOME)
        # By Rollout name.
        self.subjects = {}
        self._sightings = defaultdict(list)
        self._stopped = threading.Event()

    def __enter__(self):
        self.start()
        self.client.find(self.kind, fresh=True)
        follow(self.client, self.kind, self._see, lambda _: None, self._stopped)
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self.process.stop()

    @abstractmethod
    def start(self):
        """Returns when `process` is ready for work."""

    @abstractmethod
    def create(self, apps):
        """Hand over new applications. Returns when that reached the controller."""

    @abstractmethod
    def update(self, apps):
        """Hand over changed Rollouts. Returns when that reached the controller."""

    @abstractmethod
    def abort(self, app): ...

    @abstractmethod
    def _subject_and_health(self, obj): ...

    def deploy(self, apps):
        """Bring new applications to Healthy, and to rest."""
        self.create(apps)
        self.reach(apps)
        self.wait_for_quiet()

    def release(self, apps):
        """Seconds from the desired state's arrival until all are Healthy."""
        began = self.update(apps)
        return self.reach(apps) - began

    def reach(self, apps, step=None):
        """Wait until all are Healthy, or have ended `step` steps.

        Returns when the API server answered the last status write that brought that about.
        """
        seen = {}
        for app in apps:
            while not (sighting := self.sighting(app, step)):
                self._check_progress(app)
                time.sleep(0.02)
            seen[app.name] = sighting.at
        return max(
            write.answered
            for write in self.writes()
            if write.subresource == "status"
            and write.code < 300
            and write.received <= seen.get(write.name, 0)
        )

    def sighting(self, app, step=None):
        """The first status for the desired state that is Healthy, or has ended `step` steps."""
        current = (s for s in self._sightings[app.name] if s.subject == self.subjects[app.name])
        return next(
            (s for s in current if s.healthy or (step is not None and s.step >= step)), None
        )

    def writes(self, since=0.0):
        """From the audit log, refused ones included and Lease renewals left out."""
        writes = self.user.audit.writes()
        return [each for each in writes if each.resource != "leases" and each.received >= since]

    def wait_for_quiet(self, seconds=2.0):
        deadline = time.time() + 5 * _STALL_SECONDS
        while (left := max(each.answered for each in self.writes()) + seconds - time.time()) > 0:
            if time.time() > deadline:
                raise TimeoutError(f"{self.name} never stops writing")
            time.sleep(left)

    def usage(self):
        return usage_of(self.process.child.pid)

    def _create_namespaces(self, apps):
        for namespace in {app.namespace for app in apps}:
            self.sandbox.create_namespace(namespace)

    def _expect(self, apps, subject_of):
        self.subjects |= {app.name: subject_of(app) for app in apps}
        self._last_news = time.time()

    def _see(self, obj):
        self._last_news = now = time.time()
        status = obj.get("status", {})
        step, message = status.get("currentStepIndex", 0), status.get("message", "")
        sighting = Sighting(now, *self._subject_and_health(obj), step, message)
        self._sightings[obj["metadata"]["name"]].append(sighting)

    def _check_progress(self, app):
        if self.process.child.poll() is not None:
            raise RuntimeError(f"{self.name} has exited; see {self.process.log}")
        if time.time() > self._last_news + _STALL_SECONDS:
            last = self._sightings[app.name][-1:]
            raise TimeoutError(f"{self.name} is stuck on {app.name} at {last}")


class Weighbridge(Product):
    """With its default settings. The clock starts at the sync request, so it includes the fetch."""

    kind = ROLLOUT_STATE

    def __init__(self, sandbox, witnesses=(), env=None, program=None):
        """`program` is another installation's `weighbridge`."""
        super().__init__(sandbox, BASELINE if program else OURS, env)
        self.repository = Repository(sandbox.new_folder("repository"))
        self.files_of = lambda app: {f"{app.name}.yaml": app.objects()}
        self._source = SOURCE_STATE.key(_HOME, "apps")
        address = f"127.0.0.1:{sandbox.network.free_port()}"
        self.url = f"http://{address}"
        settings = {
            "sources": [{"name": "apps", "url": self.repository.url, "interval": "30s"}],
            "witnesses": list(witnesses),
            "namespace": _HOME,
            "listen": address,
        }
        folder = sandbox.new_folder("daemon")
        self.daemon = Daemon(folder, self.user.kubeconfig, settings, env, program=program)

    @property
    def process(self):
        return self.daemon.process

    def start(self):
        self.repository.commit({"README": "Applications\n"})
        self.daemon.start()
        self.process.wait_until(lambda: self.client.find(SOURCE_STATE, fresh=True))
        self.process.wait_until(lambda: dig(self.client.get(self._source), "status", "phase"))

    def create(self, apps):
        self._create_namespaces(apps)
        return self.update(apps)

    def update(self, apps):
        commit = self.repository.commit(dict(i for a in apps for i in self.files_of(a).items()))
        self._expect(apps, lambda _: commit)
        return self.ask()

    def ask(self):
        """Ask for a sync. Returns when that began."""
        began, self._request = time.time(), sources.ask(self.client, self._source)
        return began

    def wait_for_sync(self):
        self.process.wait_until(
            lambda: sources.has_answered(self.client.get(self._source), self._request)
        )

    def abort(self, app):
        rollouts.give(self.client, self.kind.key(app.namespace, app.name), "abort")

    def metric(self, name):
        text = urllib3.request("GET", f"{self.url}/metrics").data.decode()
        samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
        (value,) = (sample.value for sample in samples if sample.name == name)
        return value

    def _subject_and_health(self, obj):
        return dig(obj, "status", "commit"), dig(obj, "status", "phase") == "Healthy"


class Peer(Product):
    """Argo Rollouts, tuned, with the harness as its Git syncer."""

    kind = ROLLOUT

    def __init__(self, sandbox, program, crd_folder, env=None):
        super().__init__(sandbox, PEER, env or {})
        self._program = program
        documents = (
            document
            for path in sorted(crd_folder.glob("*.yaml"))
            for document in yaml.load_all(path.read_bytes(), yaml.CSafeLoader)
        )
        sandbox.install_crds(d for d in documents if d["kind"] == "CustomResourceDefinition")

    def start(self):
        settings = {
            "kubeconfig": self.user.kubeconfig,
            # It would listen on every interface. Given no valid port, it logs that and carries on.
            "healthzPort": -1,
            "metricsPort": -1,
            "aws-verify-target-group": str("AWS_ENDPOINT_URL" in self.env).lower(),
            # A negative rate turns client-go's limiter off. Weighbridge has none.
            "qps": -1,
            # It would lose its Lease while it is frozen.
            "leader-elect": "false",
        }
        log = self.sandbox.new_folder("peer") / "peer.log"
        env = {"POD_NAMESPACE": _HOME, **self.env}
        self.process = Process([self._program, *flags(settings)], log, env)
        self.process.wait_until(lambda: "Started rollout workers" in log.read_text())

    def create(self, apps):
        self._create_namespaces(apps)
        # A Rollout that arrives before its Services would be refused, and retried only later.
        self._apply(obj for app in apps for obj in app.objects() if obj["kind"] != "Rollout")
        return self.update(apps)

    def update(self, apps):
        """It is frozen meanwhile, so that it is not charged for the time that applying takes."""
        with frozen(self.process):
            self._apply(app.rollout() for app in apps)
            self._expect(apps, lambda app: app.image)
        return time.time()

    def abort(self, app):
        key = self.kind.key(app.namespace, app.name)
        self.client.patch(key, {"status": {"abort": True}}, subresource="status")

    def _apply(self, objects):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.sandbox.apply, objects))

    def _subject_and_health(self, obj):
        status = obj.get("status", {})
        if status.get("observedGeneration") != str(obj["metadata"]["generation"]):
            return None, False
        image = obj["spec"]["template"]["spec"]["containers"][0]["image"]
        return image, status.get("phase") == "Healthy"
