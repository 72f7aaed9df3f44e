"""A socket to a port on a pod's own loopback, through the API server.

The library's own relay uses select(), which fails in a process with many files open, and drops
the end of a reply if the connection is cut behind it. So only its handshake is used.
"""

import selectors
import socket
import ssl
import threading
import time
from contextlib import suppress

import websocket
from kubernetes.stream.ws_client import create_websocket, get_websocket_url

from daemon.cluster.client import Client
from plans.objects import POD, Obj
from routers.witnesses.base import NotConfirmed

_DATA = b"\x00"
# The data channel and the error channel each begin with a frame that only names the port.
_OPENING_FRAMES = 2
_CHUNK = 1 << 16
_PARTING_SECONDS = 1.0
_FAILURES = (OSError, websocket.WebSocketException)


def connect(client: Client, pod: Obj, port: int, timeout: float) -> socket.socket:
    # The library takes no timeout of its own, and nothing else here uses WebSockets.
    websocket.setdefaulttimeout(timeout)
    key = POD.key(pod["metadata"]["namespace"], pod["metadata"]["name"])
    configuration = client.api.configuration
    url = get_websocket_url(f"{configuration.host}{client.path(key)}/portforward?ports={port}")
    headers = {"sec-websocket-protocol": "v4.channel.k8s.io"}
    if token := configuration.get_api_key_with_prefix("BearerToken"):
        headers["authorization"] = token
    try:
        remote = create_websocket(configuration, url, headers)
    except websocket.WebSocketBadStatusException as error:
        answer = f"the API server answered {error.status_code} to a port-forward to {key}"
        raise NotConfirmed(answer) from error
    except websocket.WebSocketException as error:
        raise ConnectionError(f"cannot forward a port of {key}") from error
    lent, local = socket.socketpair()
    threading.Thread(target=_relay, args=(remote, local), name="port-forward", daemon=True).start()
    return lent


def _relay(remote: websocket.WebSocket, local: socket.socket) -> None:
    """Until either side ends. The borrower sees any failure as the end of the connection."""
    with local, selectors.PollSelector() as selector, suppress(*_FAILURES):
        for _ in range(_OPENING_FRAMES):
            remote.recv_data()
        selector.register(remote, selectors.EVENT_READ, _receive)
        selector.register(local, selectors.EVENT_READ, _send)
        while all(ready.data(remote, local) for ready, _ in selector.select()):
            pass
    # Hanging up with anything unread would make the API server log an error.
    with suppress(*_FAILURES):
        if remote.connected:
            remote.send_close()
        deadline = time.monotonic() + _PARTING_SECONDS
        while remote.sock and remote.sock.recv(_CHUNK) and time.monotonic() < deadline:
            pass
    remote.shutdown()  # type: ignore[no-untyped-call]


def _send(remote: websocket.WebSocket, local: socket.socket) -> bool:
    if data := local.recv(_CHUNK):
        remote.send_binary(_DATA + data)
    return bool(data)


def _receive(remote: websocket.WebSocket, local: socket.socket) -> bool:
    while True:
        opcode, frame = remote.recv_data(control_frame=True)
        if opcode == websocket.ABNF.OPCODE_BINARY and frame.startswith(_DATA):
            local.sendall(frame[1:])
        elif opcode not in (websocket.ABNF.OPCODE_PING, websocket.ABNF.OPCODE_PONG):
            return False
        # What TLS has already decrypted does not make the socket readable.
        if not (isinstance(remote.sock, ssl.SSLSocket) and remote.sock.pending()):
            return True
