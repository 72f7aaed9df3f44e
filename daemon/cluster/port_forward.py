"""A socket to a port on a pod's own loopback, through the API server."""

import socket
from typing import cast

from kubernetes.client import ApiException
from kubernetes.stream.ws_client import portforward_call

from daemon.cluster.client import Client
from plans.objects import POD, Obj


def connect(client: Client, pod: Obj, port: int, timeout: float) -> socket.socket:
    import websocket

    # The library takes no timeout of its own, and nothing else here uses WebSockets.
    websocket.setdefaulttimeout(timeout)
    key = POD.key(pod["metadata"]["namespace"], pod["metadata"]["name"])
    configuration = client.api.configuration
    token = configuration.get_api_key_with_prefix("BearerToken")
    try:
        forward = portforward_call(
            configuration,
            "GET",
            f"{configuration.host}{client.path(key)}/portforward",
            query_params=[("ports", str(port))],
            headers={"authorization": token} if token else {},
        )
    except ApiException as error:
        raise ConnectionError(f"cannot forward a port of {key}") from error
    return cast(socket.socket, forward.socket(port))
