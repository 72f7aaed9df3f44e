"""A router's objects in memory, with pods behind them and stand-in proxies that watch them."""

from contextlib import ExitStack
from datetime import UTC, datetime

from plans import labels
from plans.objects import SERVICE, key_of
from plans.traffic import Endpoints
from plans.workspace import FixedObjects, Workspace
from routers.witnesses.base import Question
from routers.witnesses.registry import WITNESSES
from tests.support.admin_servers import AdminServer
from tests.support.router_cases import NAMESPACE, service, split_for

ADDRESSES = {"v1": "10.0.0.1", "v2": "10.0.0.2", "v3": "10.0.0.3"}


def pod(revision):
    own = {"app": "web", labels.REVISION: revision}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": revision, "namespace": NAMESPACE, "labels": own},
        "status": {
            "podIP": ADDRESSES[revision],
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def endpoints_of(revision):
    addresses = frozenset({ADDRESSES[revision]})
    return Endpoints(ready=addresses, needed=1, allowed=addresses)


class Mesh(ExitStack):
    """Writes splits as the daemon does, starting at rest."""

    def __init__(self, case, ping_pong=False):
        super().__init__()
        self.case, self.router = case, case.build(ping_pong)
        objects = [*case.load(ping_pong), service("web"), *map(pod, ADDRESSES)]
        self.users, self.made, self.splits = {key_of(obj): obj for obj in objects}, {}, []
        self.write(0)

    def objects(self):
        return [*self.users.values(), *self.made.values()]

    def workspace(self):
        return Workspace(FixedObjects(self.objects(), self.case.versions))

    def write(self, weight, canary="v2", **more):
        split = split_for(self.router, weight, **more)
        first, second, *arms = split.backends
        backends = (first, second.model_copy(update={"revision": canary}), *arms)
        self.splits.append(split.model_copy(update={"backends": backends}))
        workspace = self.workspace()
        for backend in backends:
            if backend.service:
                pinned = workspace.edit(SERVICE.key(NAMESPACE, backend.service))
                pinned["spec"]["selector"] |= backend.selector
        self.router.write(self.splits[-1], workspace)
        self.users, self.made = self.users | workspace.edited, workspace.made

    def proxy(self, render):
        return self.enter_context(AdminServer(render, self.objects))

    def witness(self, settings, *proxies):
        witness = WITNESSES.find(settings["type"])
        urls = {"url": [proxy.url for proxy in proxies]}
        return witness(witness.settings_model.model_validate(settings | urls), None)

    def question(self):
        *earlier, split = self.splits
        endpoints = {backend.name: endpoints_of(backend.revision) for backend in split.backends}
        now = datetime.now(UTC)
        return Question(self.router, split, tuple(earlier), now, endpoints, self.workspace())
