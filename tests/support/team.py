"""A team's view of Weighbridge: a repository to commit to, a daemon, and a namespace."""

from contextlib import ExitStack

from daemon.cluster import crds
from daemon.commands import rollouts, sources
from daemon.install.rbac import daemon_rbac
from daemon.sandbox.daemon import Daemon
from daemon.sandbox.repository import Repository
from daemon.sandbox.traffic.load import Load
from daemon.settings import Settings
from plans import labels
from plans.objects import REPLICA_SET, ROLLOUT_STATE, SOURCE_STATE, dig
from tests.support.waiting import eventually


class Team:
    """The source is `apps`, kept to the namespace, and syncs only when asked."""

    def __init__(self, sandbox, namespace, traefik):
        self.sandbox, self.client = sandbox, sandbox.client
        self.namespace, self.traefik = namespace, traefik
        self.repository = Repository(sandbox.new_folder("repository"))
        self.source_key = SOURCE_STATE.key(namespace, "apps")
        self.daemon = None
        self.user = None
        self.daemons = []
        self.cleanup = ExitStack()
        self._accounts = set()

    def settings(self, source=None, **settings):
        apps = {
            "name": "apps",
            "url": self.repository.url,
            "interval": "1h",
            "namespace": self.namespace,
            "namespaces": [self.namespace],
        }
        witnesses = [{"type": "traefik", "url": self.traefik.api_url}] if self.traefik else []
        return {
            "sources": [apps | (source or {})],
            "witnesses": witnesses,
            "namespace": self.namespace,
            "listen": "127.0.0.1:0",
            "settleTime": 1,
            **settings,
        }

    def account(self, name="weighbridge", *, relay=None):
        """A user for `start`, with no rights until then."""
        user = self.sandbox.user(name, namespace=self.namespace, rbac=[], relay=relay)
        self._accounts.add(name)
        return user

    def start(self, source=None, *, env=None, user=None, admin=False, arguments=(), **settings):
        """Start a daemon. Call it again for another replica.

        Unless it is an `admin`, it has just the RBAC that `weighbridge install` gives its settings.
        """
        if admin:
            user = self.sandbox.user(namespace=self.namespace)
        self.user = user or self.user or self.account()
        folder, settings = self.sandbox.new_folder("daemon"), self.settings(source, **settings)
        if self._accounts:
            self.install(Settings.model_validate(settings))
        self.daemon = Daemon(folder, self.user.kubeconfig, settings, env, arguments)
        self.daemons.append(self.cleanup.enter_context(self.daemon))
        eventually(lambda: self.source().get("observedGeneration"), timeout=60)
        return self.daemon

    def deploy(self, rollout, objects, source=None, **settings):
        """Commit a first version, start the daemon, and wait until it is Healthy."""
        commit = self.repository.commit({"rollout.yaml": [rollout], "objects.yaml": objects})
        self.start(source, **settings)
        return self.wait(rollout["metadata"]["name"], phase="Healthy", commit=commit)

    def push(self, files):
        """Commit a Rollout, or files, and sync. Returns the commit's id."""
        commit = self.repository.commit({"rollout.yaml": [files]} if "kind" in files else files)
        self.sync()
        return commit

    def sync(self, **spec):
        generation = sources.ask(self.client, self.source_key, **spec)
        eventually(lambda: sources.has_answered(self.client.get(self.source_key), generation))
        return self.source()

    def give(self, verb, name="app", **options):
        """Give a command, and wait until the daemon has taken it."""
        command = rollouts.give(self.client, self.key(name), verb, **options)
        eventually(lambda: self.status(name)["handledCommand"] >= command.id)

    def key(self, name="app"):
        return ROLLOUT_STATE.key(self.namespace, name)

    def get(self, kind, name):
        return self.client.get(kind.key(self.namespace, name))

    def source(self):
        return dig(self.client.get(self.source_key), "status", default={})

    def status(self, name="app"):
        return dig(self.client.get(self.key(name)), "status", default={})

    def wait(self, name="app", *, says="", timeout=30, **fields):
        """Wait until status has these fields and its message says this. Returns the status."""
        __tracebackhide__ = True

        def reached():
            status = self.status(name)
            seen = {field: status.get(field) for field in fields}
            message = status.get("message", "")
            assert seen == fields and says in message, (seen, message)
            return status

        return eventually(reached, timeout)

    def replica_sets(self):
        return self.client.list(REPLICA_SET, self.namespace, labels.REVISION)

    def sizes(self):
        """Pods by image tag, for the ReplicaSets that have any."""
        sizes = {}
        for spec in (each["spec"] for each in self.replica_sets() if each["spec"]["replicas"]):
            version = spec["template"]["spec"]["containers"][0]["image"].rpartition(":")[2]
            sizes[version] = sizes.get(version, 0) + spec["replicas"]
        return sizes

    def wait_for_sizes(self, timeout=30, **sizes):
        __tracebackhide__ = True

        def reached():
            assert self.sizes() == sizes, self.status().get("message")

        eventually(reached, timeout)

    def load(self, rate=30):
        """Requests through Traefik, for the host that is named like the namespace."""
        return Load(self.traefik.url, self.namespace, rate=rate)

    def writes(self):
        """The daemon's writes by the audit log, without Lease renewals."""
        return [each for each in self.user.audit.writes() if each.resource != "leases"]

    def install(self, settings):
        crds.install(self.client)
        served = sorted(settings.watched_namespaces or ())
        for obj in daemon_rbac(self.namespace, served, settings):
            if "subjects" in obj:
                obj["subjects"] = [obj["subjects"][0] | {"name": each} for each in self._accounts]
            if (place := obj["metadata"].get("namespace")) not in (None, self.namespace):
                self.sandbox.create_namespace(place)
            self.sandbox.apply(obj)
