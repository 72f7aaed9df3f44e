"""The API server's own record of what a user asked of it."""

from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import orjson

from plans.objects import Obj, dig

# The sandbox's own programs use the admin's token, so only `Sandbox.user`s are recorded.
POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
}
_WRITES = {"create", "update", "patch", "delete", "deletecollection"}


class Request(NamedTuple):
    """Fields that do not apply, such as the resource of a discovery request, are ""."""

    verb: str
    resource: str
    subresource: str
    namespace: str
    name: str
    code: int
    # Seconds since the epoch. A watch is answered when it opens.
    received: float
    answered: float
    uri: str


class AuditLog:
    """One user's requests, from the moment that this object was made or last cleared."""

    def __init__(self, path: Path, username: str) -> None:
        self._path = path
        self._username = username
        self._requests: list[Request] = []
        self._offset = path.stat().st_size

    def requests(self) -> list[Request]:
        with self._path.open("rb") as log:
            log.seek(self._offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                event = orjson.loads(line)
                if event["user"].get("username") == self._username and not _ends_watch(event):
                    self._requests.append(_request(event))
        return list(self._requests)

    def writes(self) -> list[Request]:
        """Every attempt to change something, refused ones included."""
        return [request for request in self.requests() if request.verb in _WRITES]

    def clear(self) -> None:
        self.requests()
        self._requests.clear()


def _ends_watch(event: Obj) -> bool:
    return bool(event["verb"] == "watch" and event["stage"] != "ResponseStarted")


def _request(event: Obj) -> Request:
    target = event.get("objectRef", {})
    return Request(
        verb=event["verb"],
        resource=target.get("resource", ""),
        subresource=target.get("subresource", ""),
        namespace=target.get("namespace", ""),
        name=target.get("name", ""),
        code=dig(event, "responseStatus", "code", default=0),
        received=datetime.fromisoformat(event["requestReceivedTimestamp"]).timestamp(),
        answered=datetime.fromisoformat(event["stageTimestamp"]).timestamp(),
        uri=event["requestURI"],
    )
