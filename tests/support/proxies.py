"""Stand-ins for a proxy's admin API and for what the daemon lends to witnesses."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from plans.objects import key_of
from plans.traffic import Endpoints
from plans.workspace import FixedObjects, Workspace
from routers.witnesses.base import NotConfirmed
from routers.witnesses.registry import build


class AdminApi(ThreadingHTTPServer):
    """Answers every GET with `reply` (bytes, or anything that is JSON) while `open` is set."""

    def __init__(self, reply=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reply, self.status, self.headers = reply, 200, {}
        self.requests = []
        # With HTTP/1.1, a connection stays open after a reply.
        self.protocol, self.connections = "HTTP/1.0", set()
        self.open = threading.Event()
        self.open.set()
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def __exit__(self, *details):
        self.open.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *details):
        """Clients that time out hang up."""


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        self.protocol_version = self.server.protocol
        self.server.connections.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def do_GET(self):
        api, reply = self.server, self.server.reply
        api.requests.append((self.path, dict(self.headers)))
        api.open.wait()
        body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(api.status)
        for name, value in {"Content-Length": len(body), **api.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class PodClients:
    """One ready pod per AdminApi, reached by port-forward."""

    def __init__(self, *apis, secrets=None):
        self.apis = {f"proxy-{index}": api for index, api in enumerate(apis)}
        self.secrets = secrets or {}
        self.forwarded = []

    def ready_pods(self, namespace, selector):
        return [{"metadata": {"name": n}, "status": {"podIP": "127.0.0.1"}} for n in self.apis]

    def port_forward(self, pod, port):
        self.forwarded.append(port)
        return socket.create_connection(self.apis[pod["metadata"]["name"]].server_address)

    def secret(self, namespace, name, key):
        return self.secrets[namespace, name, key]


def witness(clients=None, **settings):
    return build([settings], clients)[0]


def endpoints(*addresses, cluster_ips=()):
    return Endpoints(
        frozenset(addresses), len(addresses), frozenset(addresses), frozenset(cluster_ips)
    )


def verdict(ask, *arguments):
    """The word confirmed, or the reason why not."""
    try:
        ask(*arguments)
    except NotConfirmed as error:
        return str(error)
    return "confirmed"


def written(router, split, objects):
    """All the objects, once the router has written the split."""
    workspace = Workspace(FixedObjects(objects))
    router.write(split, workspace)
    return list(
        ({key_of(obj): obj for obj in objects} | workspace.edited | workspace.made).values()
    )
