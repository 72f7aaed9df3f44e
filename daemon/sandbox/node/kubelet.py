"""The scheduler and kubelet of the sandbox's one node. No container ever runs."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Self

from daemon.cluster.client import Client
from daemon.sandbox.node.behaviour import images_of
from daemon.sandbox.node.follow import follow
from daemon.sandbox.node.pod import Pod, State
from plans.errors import ApiError
from plans.objects import POD, Obj

_NAME = "sandbox"
# A deleted pod answers while EndpointSlices still list it, as one with a preStop hook does.
_LINGER_SECONDS = 30


class Node:
    def __init__(self, client: Client, addresses: Iterator[str], stop_seconds: float = 0) -> None:
        # Told of each pod before it is started, and when it has been removed.
        self.listeners: list[Callable[[Pod], None]] = []
        self._client = client
        self._addresses = addresses
        self._stop_seconds = stop_seconds
        self._pods: dict[str, Pod] = {}
        self._lingering: deque[tuple[float, str]] = deque()
        self._holds: list[tuple[str, str]] = []
        self._queue: SimpleQueue[Pod | None] = SimpleQueue()
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        # The EndpointSlice controller skips pods whose Node does not exist.
        self._client.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": _NAME}})
        follow(self._client, POD, self._changed, self._removed, self._stopped)
        threading.Thread(target=self._work, name="kubelet", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._queue.put(None)

    def pod(self, uid: str) -> Pod | None:
        return self._pods.get(uid)

    def pods(self) -> list[Pod]:
        return [pod for pod in list(self._pods.values()) if not pod.gone]

    def set_ready(self, namespace: str, name: str, ready: bool) -> None:
        """Make a running pod fail its readiness probe, or pass it again."""
        pod = {pod.key: pod for pod in self.pods()}[POD.key(namespace, name)]
        pod.failing_probe = not ready
        self._queue.put(pod)

    @contextmanager
    def hold(self, image: str, namespace: str = "") -> Iterator[None]:
        """Keep new pods of an image unready, in one namespace or in all."""
        self._holds.append((image, namespace))
        try:
            yield
        finally:
            self._holds.remove((image, namespace))
            for pod in self.pods():
                self._queue.put(pod)

    def _changed(self, obj: Obj) -> None:
        uid = obj["metadata"]["uid"]
        if uid not in self._pods:
            self._pods[uid] = Pod(obj, next(self._addresses))
            self._tell(self._pods[uid])
        self._pods[uid].obj = obj
        self._queue.put(self._pods[uid])

    def _removed(self, obj: Obj) -> None:
        uid, now = obj["metadata"]["uid"], time.monotonic()
        self._pods[uid].gone = True
        self._tell(self._pods[uid])
        self._lingering.append((now + _LINGER_SECONDS, uid))
        while self._lingering[0][0] < now:
            del self._pods[self._lingering.popleft()[1]]

    def _tell(self, pod: Pod) -> None:
        for listener in self.listeners:
            listener(pod)

    def _work(self) -> None:
        while (pod := self._queue.get()) and not self._stopped.is_set():
            try:
                self._advance(pod)
            except ApiError:
                self._wake(pod, 0.2)

    def _advance(self, pod: Pod) -> None:
        if pod.gone:
            return
        path, metadata = self._client.path(pod.key), pod.obj["metadata"]
        if "deletionTimestamp" in metadata:
            self._terminate(pod)
            return
        if not (pod.bound or "nodeName" in pod.obj["spec"]):
            binding = {"metadata": {"name": pod.key.name}, "target": {"name": _NAME}}
            self._client.request("POST", f"{path}/binding", binding)
            pod.bound = True
        state, changes_in = pod.state(self._is_held(pod))
        if state is not pod.reported:
            self._report(pod, state)
        if changes_in is not None:
            self._wake(pod, changes_in)

    def _terminate(self, pod: Pod) -> None:
        if (left := pod.stops_in(self._stop_seconds)) > 0:
            if pod.behaviour.stop_seconds is None and pod.reported is State.READY:
                self._report(pod, State.UNREADY)
            self._wake(pod, left)
            return
        metadata = pod.obj["metadata"]
        if metadata["deletionGracePeriodSeconds"]:
            at_once = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            self._client.request("DELETE", self._client.path(pod.key), at_once)
        pod.gone = True

    def _report(self, pod: Pod, state: State) -> None:
        self._client.request(
            "PATCH",
            f"{self._client.path(pod.key)}/status",
            {"status": pod.status(state)},
            # Keeps the conditions that others set, such as readiness gates.
            content_type="application/strategic-merge-patch+json",
        )
        pod.reported = state

    def _is_held(self, pod: Pod) -> bool:
        return any(
            image in images_of(pod.obj) and namespace in ("", pod.key.namespace)
            for image, namespace in self._holds.copy()
        )

    def _wake(self, pod: Pod, seconds: float) -> None:
        if pod.alarm:
            pod.alarm.cancel()
        pod.alarm = threading.Timer(seconds, self._queue.put, [pod])
        pod.alarm.daemon = True
        pod.alarm.start()
