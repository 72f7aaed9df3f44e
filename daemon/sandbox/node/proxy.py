"""kube-proxy and the pods' own servers in one: it answers on cluster IPs and pods' addresses."""

import asyncio
import itertools
import random
import threading
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Self
from weakref import WeakKeyDictionary

import structlog
from aiohttp import web
from prometheus_client import CollectorRegistry, start_http_server

from daemon.cluster.client import Client
from daemon.sandbox.node.follow import follow
from daemon.sandbox.node.kubelet import Node
from daemon.sandbox.node.metrics import PodMetrics, Tally
from daemon.sandbox.node.pod import Pod
from daemon.sandbox.traffic import background
from plans.objects import ENDPOINT_SLICE, SERVICE, Key, Obj, dig, key_of, labels_of

VERSION_HEADER = "X-Version"
REVISION_HEADER = "X-Revision"
POD_HEADER = "X-Pod"
_FIRST_UNPRIVILEGED_PORT = 1024
# Where a pod listens at its own address if it declares no port.
_USUAL_PORT = 8080

# Address and number.
Port = tuple[str, int]


class Proxy:
    """All its state belongs to the background loop."""

    def __init__(self, client: Client, node: Node, serves_pods: bool) -> None:
        self._client = client
        self._node = node
        self._pod_listeners: dict[Pod, list[web.ServerRunner]] = {}
        if serves_pods:
            node.listeners.append(lambda pod: background.run(self._serve_pod(pod)))
        self._listeners: defaultdict[Key, dict[Port, web.ServerRunner]] = defaultdict(dict)
        self._port_names: dict[tuple[Key, Port], str] = {}
        self._slices: defaultdict[Key, dict[str, Obj]] = defaultdict(dict)
        self._turns: defaultdict[Key, Iterator[int]] = defaultdict(itertools.count)
        # As kube-proxy does. Without it, a sample through a few connections is exact.
        self.picks_per_connection = False
        self._connected: WeakKeyDictionary[object, tuple[Pod, int]] = WeakKeyDictionary()
        self._dice = random.Random(0)
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        registry = CollectorRegistry()
        registry.register(PodMetrics(self._node.pods))
        self._metrics_server, _ = start_http_server(0, "127.0.0.1", registry)
        self.metrics_url = f"http://127.0.0.1:{self._metrics_server.server_port}/metrics"
        follow(
            self._client,
            SERVICE,
            lambda service: background.run(self._listen(key_of(service), _ports(service))),
            lambda service: background.run(self._listen(key_of(service), {})),
            self._stopped,
        )
        follow(
            self._client,
            ENDPOINT_SLICE,
            lambda endpoints: background.run(self._add_slice(endpoints)),
            lambda endpoints: background.run(self._remove_slice(endpoints)),
            self._stopped,
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._metrics_server.shutdown()
        self._metrics_server.server_close()
        for service in list(self._listeners):
            background.run(self._listen(service, {}))
        # The next sandbox gives its pods the same addresses.
        for runner in itertools.chain(*self._pod_listeners.copy().values()):
            background.run(runner.cleanup())

    async def _listen(self, service: Key, names: dict[Port, str]) -> None:
        """A port that is only renamed stays open."""
        listeners = self._listeners[service]
        self._port_names.update({(service, port): name for port, name in names.items()})
        for port in listeners.keys() - names.keys():
            await listeners.pop(port).cleanup()
            del self._port_names[service, port]
        for port in names.keys() - listeners.keys():
            listeners[port] = await _serve(partial(self._answer, service, port), *port)

    async def _serve_pod(self, pod: Pod) -> None:
        if pod.gone:
            for runner in self._pod_listeners.pop(pod, []):
                background.start(runner.cleanup())
            return
        answer = partial(self._answer_as, pod, "")
        ports = pod.ports or {_USUAL_PORT}
        self._pod_listeners[pod] = [await _serve(answer, pod.address, port) for port in ports]

    async def _add_slice(self, endpoints: Obj) -> None:
        service = _service_of(endpoints)
        self._slices[service][endpoints["metadata"]["name"]] = endpoints
        # A counter must be scraped at zero, or `rate` misses its first requests.
        for pod, code in itertools.product(self._ready_pods(endpoints), (200, 500)):
            pod.tallies.setdefault((service.name, code), Tally())

    async def _remove_slice(self, endpoints: Obj) -> None:
        self._slices[_service_of(endpoints)].pop(endpoints["metadata"]["name"], None)

    def _ready_pods(self, endpoints: Obj) -> Iterator[Pod]:
        for endpoint in endpoints.get("endpoints") or ():
            pod = self._node.pod(dig(endpoint, "targetRef", "uid"))
            if pod and dig(endpoint, "conditions", "ready", default=True):
                yield pod

    async def _answer(self, service: Key, called: Port, request: web.BaseRequest) -> web.Response:
        targets = [
            (pod, port["port"])
            for endpoints in self._slices[service].values()
            for port in endpoints.get("ports") or ()
            if port.get("name", "") == self._port_names.get((service, called))
            for pod in self._ready_pods(endpoints)
        ]
        if not targets:
            return web.Response(status=503, text=f"{service} has no ready pod\n")
        pod, number = targets[next(self._turns[service]) % len(targets)]
        if self.picks_per_connection:
            former = self._connected.get(request.task)
            pod, number = former if former and not former[0].gone else (pod, number)
            self._connected[request.task] = pod, number
        if pod.ports and number not in pod.ports:
            return web.Response(status=502, text=f"{pod.key} does not listen on {number}\n")
        return await self._answer_as(pod, service.name, request)

    async def _answer_as(self, pod: Pod, service: str, _: web.BaseRequest) -> web.Response:
        began = time.monotonic()
        if latency := pod.behaviour.latency(began - pod.serving_since):
            await asyncio.sleep(latency)
        code = 500 if self._dice.random() < pod.behaviour.error_rate else 200
        pod.tallies[service, code].add(time.monotonic() - began)
        headers = {
            VERSION_HEADER: pod.version,
            REVISION_HEADER: pod.revision,
            POD_HEADER: pod.key.name,
        }
        return web.Response(status=code, text=f"{pod.version}\n", headers=headers)


async def _serve(
    answer: Callable[[web.BaseRequest], Awaitable[web.Response]], address: str, port: int
) -> web.ServerRunner:
    runner = web.ServerRunner(web.Server(answer, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, address, port).start()
    except OSError as error:
        structlog.get_logger().warning("the sandbox cannot serve a port", port=port, error=error)
    return runner


def _ports(service: Obj) -> dict[Port, str]:
    address = service["spec"].get("clusterIP", "None")
    return {
        (address, port["port"]): port.get("name", "")
        for port in service["spec"].get("ports", ())
        if address != "None"
        and port["protocol"] == "TCP"
        and port["port"] >= _FIRST_UNPRIVILEGED_PORT
    }


def _service_of(endpoints: Obj) -> Key:
    name = labels_of(endpoints).get("kubernetes.io/service-name", "")
    return SERVICE.key(endpoints["metadata"]["namespace"], name)
