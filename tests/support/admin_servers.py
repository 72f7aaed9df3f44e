"""Stand-ins for proxies' admin ports, which answer from the live objects after a lag.

    with AdminServer(envoy_dumps.istio, in_cluster(client, namespace), lag=2) as proxy:
        settings = {"type": "envoy", "controlPlane": "istio", "url": proxy.url}

A renderer (see envoy_dumps.py and apisix_dumps.py) turns objects into replies by path.
"""

import json
import threading
import time
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from plans.objects import POD, SERVICE, dig, has_labels, labels_of


class AdminServer(ThreadingHTTPServer):
    """Set `lag` (seconds; `math.inf` freezes it) or `status` (an HTTP error) at any time."""

    def __init__(self, render, objects, lag=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lag = lag
        self.status = 200
        self._render = lambda: render(objects())
        self._applied = self._render()
        self._pending = deque()
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()

    def replies(self):
        """The lag of a change runs from the first request that could have seen it."""
        with self._lock:
            latest = self._render()
            if latest != (self._pending[-1][1] if self._pending else self._applied):
                self._pending.append((time.monotonic(), latest))
            while self._pending and self._pending[0][0] + self.lag <= time.monotonic():
                self._applied = self._pending.popleft()[1]
            return self._applied


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        reply = self.server.replies().get(self.path)
        body = json.dumps(reply).encode()
        self.send_response(404 if reply is None else self.server.status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def in_cluster(client, namespace, *kinds):
    """Reads a namespace's Services, pods and objects of the router's kinds."""
    return lambda: [obj for kind in (SERVICE, POD, *kinds) for obj in client.list(kind, namespace)]


def of_kind(objects, *kinds):
    return [obj for obj in objects if obj["kind"] in kinds]


def addresses(objects, namespace, service, labels=None):
    """The addresses of a Service's ready pods; None if there is no such Service."""
    local = [obj for obj in objects if obj["metadata"]["namespace"] == namespace]
    found = [obj for obj in of_kind(local, "Service") if obj["metadata"]["name"] == service]
    if not found:
        return None
    wanted = (found[0]["spec"]["selector"], labels or {})
    return sorted(
        pod["status"]["podIP"]
        for pod in of_kind(local, "Pod")
        if _is_ready(pod) and all(has_labels(labels_of(pod), each) for each in wanted)
    )


def _is_ready(pod):
    conditions = dig(pod, "status", "conditions", default=[])
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
    return ready and "deletionTimestamp" not in pod["metadata"]
