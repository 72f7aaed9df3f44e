"""Waitress, with bounds on connections, time and size. Each connection has one request."""

import io
import logging
import math
import socket
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Self

import structlog
from waitress import channel, create_server, task, wasyncore

from daemon.web.messages import Request, Route, dispatch, text
from plans.errors import ApiError, Forbidden

_BUSY = b"HTTP/1.0 503 Service Unavailable\r\nRetry-After: 1\r\nContent-Length: 0\r\n\r\n"
_ALWAYS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

log = structlog.get_logger()
# It quotes paths and headers, which are the client's text and may hold its credentials.
logging.getLogger("waitress").disabled = True


@dataclass(frozen=True)
class Limits:
    connections: int = 64
    body_bytes: int = 1024 * 1024
    # To send a whole request, and again to take the whole response.
    seconds: float = 10.0


class CannotListen(Exception):
    pass


class Server:
    """It has its port once it is made, and answers while it is entered."""

    def __init__(self, listen: str, routes: Sequence[Route], limits: Limits | None = None) -> None:
        self._routes = routes
        self._limits = limits or Limits()
        host, _, port = listen.rpartition(":")
        listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host.strip("[]"), int(port)))
        except OSError as error:
            raise CannotListen(
                f"cannot listen on {listen}: {error.strerror}; choose another `listen` address"
            ) from error
        host, port = listener.getsockname()[:2]
        self.address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        self._sockets: dict[int, Any] = {}
        self._waitress = create_server(
            self._application,
            self._sockets,
            sockets=[listener],
            threads=0,
            ident="weighbridge",
            max_request_header_size=64 * 1024,
            max_request_body_size=self._limits.body_bytes + 1,
        )
        self._waitress.channel_class = self._admit
        # In a pool, requests that wait for the API server would keep the probes waiting too.
        self._waitress.add_task = lambda connection: _start(connection.service)

    def __enter__(self) -> Self:
        self._thread = _start(self._serve)
        return self

    def __exit__(self, *_: object) -> None:
        # A loop that is awake already may close the trigger before it is pulled.
        with suppress(OSError):
            self._waitress.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))
        self._thread.join()

    def _serve(self) -> None:
        """Waitress's own loop wakes at rest, and its timeout starts again with each byte."""
        connections = self._waitress.active_channels
        while self._sockets:
            timeout = self._limits.seconds / 10 if connections else None
            wasyncore.loop(timeout, use_poll=True, map=self._sockets, count=1)
            for connection in list(connections.values()):
                if time.monotonic() - connection.waiting_since > self._limits.seconds:
                    connection.handle_close()

    def _admit(self, server: Any, client: socket.socket, *arguments: Any, **options: Any) -> None:
        if len(server.active_channels) < self._limits.connections:
            _Connection(server, client, *arguments, **options)
        else:
            with client, suppress(OSError):
                client.send(_BUSY)

    def _application(self, environ: dict[str, Any], start: Callable[..., Any]) -> Iterable[bytes]:
        headers = {
            name.removeprefix("HTTP_").replace("_", "-").lower(): value
            for name, value in environ.items()
            if name.startswith(("HTTP_", "CONTENT_"))
        }
        method, path = environ["REQUEST_METHOD"], environ["PATH_INFO"]
        request = Request(method, path, headers, environ["wsgi.input"].read())
        try:
            response = dispatch(self._routes, request)
        except (ApiError, Forbidden) as error:
            response = text(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
        except Exception:
            log.exception("a request failed")
            response = text(HTTPStatus.INTERNAL_SERVER_ERROR, "see the daemon's log")
        about = {"Content-Type": response.content_type, "Content-Length": str(len(response.body))}
        status = HTTPStatus(response.status)
        start(f"{status.value} {status.phrase}", [*about.items(), *response.headers.items()])
        # Waitress sends a file as it is. Bytes it would copy, and past 1 MiB write to disk.
        return [] if method == "HEAD" else environ["wsgi.file_wrapper"](io.BytesIO(response.body))


def _start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, name="http", daemon=True)
    thread.start()
    return thread


def _answer(connection: Any, request: Any) -> Any:
    answer = (task.ErrorTask if request.error else task.WSGITask)(connection, request)
    answer.response_headers += _ALWAYS.items()
    answer.set_close_on_finish()
    return answer


class _Connection(channel.HTTPChannel):  # type: ignore[misc]
    task_class = error_task_class = staticmethod(_answer)
    will_close: bool

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.waiting_since = time.monotonic()
        self._answered = False
        super().__init__(*arguments, **options)

    def service(self) -> None:
        self.waiting_since, self._answered = math.inf, True
        try:
            super().service()
        finally:
            self.waiting_since = time.monotonic()

    def received(self, data: bytes) -> None:
        if not self._answered:
            super().received(data)

    def handle_close(self) -> None:
        """Closing on an unread body resets the connection, and the client loses the answer."""
        if self.will_close and self.connected:
            self.will_close = False
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)
                return
        super().handle_close()
