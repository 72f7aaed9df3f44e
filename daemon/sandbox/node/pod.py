"""One pod as the node knows it, and the status that a kubelet would report for it."""

import threading
import time
from collections import defaultdict
from datetime import UTC, datetime
from enum import Enum

from pydantic import ValidationError

from daemon.sandbox.node.behaviour import Behaviour, can_pull, images_of, tag_of
from daemon.sandbox.node.metrics import Tally
from plans import labels
from plans.objects import Obj, key_of, labels_of
from plans.pods import revisions
from plans.pods.ports import declared


class State(Enum):
    BLOCKED = "Pending"
    UNREADY = "Unready"
    # Its containers are ready, and a readiness gate has not passed.
    GATED = "Gated"
    READY = "Ready"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


_RUNNING = (State.UNREADY, State.GATED, State.READY)


class Pod:
    def __init__(self, obj: Obj, address: str) -> None:
        self.obj = obj
        self.key = key_of(obj)
        self.address = address
        self.version = tag_of(images_of(obj)[0])
        self.revision = labels_of(obj).get(labels.REVISION, "")
        # Without any, it answers on every port.
        self.ports = set(declared(obj).values())
        self.behaviour = Behaviour()
        # The reason and message of containers that can never start.
        self._blocked: tuple[str, str] | None = None
        try:
            self.behaviour = Behaviour.of(obj)
        except ValidationError as error:
            self._blocked = ("CreateContainerConfigError", str(error))
        for image in images_of(obj):
            if not can_pull(image):
                self._blocked = ("ImagePullBackOff", f'Back-off pulling image "{image}"')

        self.bound = False
        self.gone = False
        self.failing_probe = False
        self.reported: State | None = None
        self.alarm: threading.Timer | None = None
        self.serving_since = 0.0
        # By Service and status code.
        self.tallies: defaultdict[tuple[str, int], Tally] = defaultdict(Tally)
        self._started_at = _timestamp()
        self._ready_at = time.monotonic() + self.behaviour.start_seconds
        self._deleted_at: float | None = None

    def state(self, held: bool) -> tuple[State, float | None]:
        """What to report now, and in how many seconds that changes by itself."""
        if self._blocked:
            return State.BLOCKED, None
        if held and not self.serving_since:
            return State.UNREADY, None
        now = time.monotonic()
        if now < self._ready_at:
            return State.UNREADY, self._ready_at - now
        self.serving_since = self.serving_since or now
        running = State.UNREADY if self.failing_probe else State.READY
        if running is State.READY and not all(revisions.Pod(self.obj).gates.values()):
            running = State.GATED
        if self.obj["spec"]["restartPolicy"] == "Always":
            return running, None
        if (left := self.serving_since + self.behaviour.run_seconds - now) > 0:
            return running, left
        return State.FAILED if self.behaviour.exit_code else State.SUCCEEDED, None

    def stops_in(self, usual_seconds: float) -> float:
        """For how much longer it runs, now that it has been deleted."""
        now, chosen = time.monotonic(), self.behaviour.stop_seconds
        self._deleted_at = self._deleted_at or now
        needed = usual_seconds if chosen is None else chosen
        allowed: float = self.obj["metadata"]["deletionGracePeriodSeconds"]
        return self._deleted_at + min(needed, allowed) - now

    def status(self, state: State) -> Obj:
        ready = state in (State.READY, State.GATED)
        conditions = {"Initialized": True, "ContainersReady": ready, "Ready": state is State.READY}
        return {
            "phase": "Running" if state in _RUNNING else state.value,
            "podIP": self.address,
            "podIPs": [{"ip": self.address}],
            "startTime": self._started_at,
            "conditions": [
                {"type": name, "status": str(holds), "lastTransitionTime": _timestamp()}
                for name, holds in conditions.items()
            ],
            "containerStatuses": [
                {
                    "name": container["name"],
                    "image": container["image"],
                    "imageID": "",
                    "ready": ready,
                    "restartCount": 0,
                    "state": self._container_state(state),
                }
                for container in self.obj["spec"]["containers"]
            ],
        }

    def _container_state(self, state: State) -> Obj:
        if self._blocked:
            reason, message = self._blocked
            return {"waiting": {"reason": reason, "message": message}}
        if state in _RUNNING:
            return {"running": {"startedAt": self._started_at}}
        return {
            "terminated": {
                "exitCode": self.behaviour.exit_code,
                "reason": "Error" if state is State.FAILED else "Completed",
                "startedAt": self._started_at,
                "finishedAt": _timestamp(),
            }
        }


def _timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
