import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from daemon.providers.providers import Providers
from daemon.providers.settings import ProviderSettings
from tests.support.analysis import order_of


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(
            SimpleNamespace(
                method=self.command,
                target=self.path,
                query=dict(parse_qsl(url.query)),
                headers=self.headers,
                body=body,
            )
        )
        reply = self.server.replies.get(url.path, (404, "", {}))
        if callable(reply):
            reply(self)
            return
        status, content, headers = reply if isinstance(reply, tuple) else (200, reply, {})
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write((content if isinstance(content, str) else json.dumps(content)).encode())

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    """Starts a loopback server. A reply is a body, (status, body, headers) or a function."""
    servers = []

    def start(replies):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.replies, server.seen = replies, []
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def measure():
    def once(provider, *, client=None, namespace="ns", operator=None, **fields):
        providers = Providers(client, ProviderSettings(**operator or {}))
        return providers.measure(order_of(provider, **fields), namespace, None)

    return once


@pytest.fixture
def put_secret(sandbox, namespace):
    def put(name, values):
        metadata = {"name": name, "namespace": namespace}
        sandbox.client.create(
            {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values}
        )

    return put
