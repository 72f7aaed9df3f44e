"""The local cluster as a whole."""

import itertools
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from daemon.cluster.client import FIELD_MANAGER, Resource
from daemon.sandbox.cluster import crds, users
from daemon.sandbox.cluster.audit import AuditLog
from daemon.sandbox.cluster.control_plane import ControlPlane
from daemon.sandbox.errors import SandboxError
from daemon.sandbox.network import Network
from daemon.sandbox.node.kubelet import Node
from daemon.sandbox.node.proxy import Proxy
from daemon.sandbox.traffic.relay import Relay
from plans.objects import Obj, key_of

# A router that dials pods hears late that one is deleted.
_PRE_STOP_SECONDS = 2


class Sandbox:
    """A context manager. Logs stay in `folder`; without one, a temporary folder is used."""

    def __init__(
        self,
        folder: Path | None = None,
        *,
        real_crds: Path | None = None,
        proxy: bool = True,
        extra_controllers: Sequence[str] = (),
    ) -> None:
        self._extra_controllers = extra_controllers
        self._chosen_folder = folder
        self._real_crds = real_crds
        self._wants_proxy = proxy
        self._serial = itertools.count(1)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.folder = self._make_folder(stack)
            self.network = Network()
            stack.callback(self.network.close)
            self.control_plane = ControlPlane(self.folder, self.network)
            stack.callback(self.control_plane.stop)
            with ThreadPoolExecutor(1) as meanwhile:
                definitions = meanwhile.submit(crds.definitions, self._real_crds)
                self.client = self.control_plane.start()
            self.kubeconfig = self.control_plane.kubeconfig
            # Before the controllers, because the garbage collector is slow to find new kinds.
            self.install_crds(definitions.result())
            controllers = self.control_plane.start_controllers(self._extra_controllers)
            serves_pods = self._wants_proxy and self.network.pods_take_connections
            self.node = stack.enter_context(
                Node(self.client, self.network.pod_addresses, _PRE_STOP_SECONDS * serves_pods)
            )
            if self._wants_proxy:
                self.proxy = stack.enter_context(Proxy(self.client, self.node, serves_pods))
            controllers.wait_until(
                lambda: self.client.get(users.SERVICE_ACCOUNT.key("default", "default"))
            )
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def apply(self, *objects: Obj, namespace: str = "default") -> None:
        """Create or update objects as the admin, with server-side apply."""
        for obj in objects:
            key = key_of(obj)
            self.client.request(
                "PATCH",
                self.client.path(
                    key._replace(namespace=key.namespace or namespace), obj["apiVersion"]
                ),
                obj,
                query={"fieldManager": f"{FIELD_MANAGER}-sandbox", "force": "true"},
                content_type="application/apply-patch+yaml",
            )

    def install_crds(self, definitions: Iterable[Obj]) -> None:
        """Returns once the API server serves them."""
        for spec in [self.client.create(definition)["spec"] for definition in definitions]:
            version = next(entry["name"] for entry in spec["versions"] if entry["served"])
            resource = Resource(f"{spec['group']}/{version}", spec["names"]["plural"], False)
            self.control_plane.wait_until_served(resource)

    def create_namespace(self, name: str) -> None:
        """Returns once pods can be created in it."""
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        self.apply(users.service_account(users.SERVICE_ACCOUNT.key(name, "default")))

    def user(
        self,
        name: str = "weighbridge",
        *,
        namespace: str = "default",
        rbac: Iterable[Obj] | None = None,
        relay: Relay | None = None,
    ) -> users.User:
        """A ServiceAccount with an audit log. It is an admin unless `rbac` gives its bindings."""
        account = users.SERVICE_ACCOUNT.key(namespace, name)
        self.create_namespace(namespace)
        self.apply(users.service_account(account))
        if rbac is None:
            self.apply(users.admin_binding(account))
            self.control_plane.wait_until(lambda: users.is_admin(self.client, account))
        else:
            self.apply(*rbac, namespace=namespace)
        kubeconfig = self.control_plane.write_kubeconfig(
            self.new_folder(name) / "kubeconfig",
            users.issue_token(self.client, account),
            relay.port if relay else self.control_plane.port,
        )
        audit = AuditLog(self.control_plane.audit_log, users.username(account))
        return users.User(kubeconfig, audit)

    def relay(self) -> Relay:
        """A way to the API server that can be paused. Enter it before use."""
        return Relay(self.control_plane.port)

    @contextmanager
    def api_server_down(self) -> Iterator[None]:
        self.control_plane.stop_api_server()
        try:
            yield
        finally:
            self.control_plane.start_api_server()

    def restart_api_server(self) -> None:
        self.control_plane.stop_api_server()
        self.control_plane.start_api_server()

    def new_folder(self, name: str) -> Path:
        folder = self.folder / f"{name}-{next(self._serial)}"
        folder.mkdir()
        return folder

    def _make_folder(self, stack: ExitStack) -> Path:
        folder = self._chosen_folder or Path(tempfile.mkdtemp(prefix="weighbridge-sandbox-"))
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if (folder / "admin.kubeconfig").exists():
            raise SandboxError(f"another sandbox has used {folder}; choose a new folder")
        disposable = folder / "etcd" if self._chosen_folder else folder
        stack.callback(shutil.rmtree, disposable, ignore_errors=True)
        return folder.resolve()
