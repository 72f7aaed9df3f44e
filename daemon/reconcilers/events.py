"""Kubernetes Events for the journal's notable entries and for commands. They may be lost."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial

import structlog

from daemon.cluster import admission
from daemon.cluster.client import FIELD_MANAGER, Client
from daemon.runtime.workqueue import Flow, WorkQueue
from plans.errors import ApiError
from plans.model import clock_time
from plans.objects import Obj, dig, key_of
from plans.state.rollout import WARNINGS, Entry, EventReason, Status
from plans.state.source import SourceCommand
from plans.strategies.commands import credit

_ROUTINE = (EventReason.WRITTEN, EventReason.CONFIRMED)
_FIRST_DEPLOY = (EventReason.STARTED, EventReason.PROMOTED)

log = structlog.get_logger()


class Events:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._queue = WorkQueue[tuple[str, Callable[[], None]]](
            "events", lambda item: item[1](), flow_of=lambda item: Flow(item[0])
        )

    def __call__(self, state: Obj, before: Status, after: Status) -> None:
        metadata = state["metadata"]
        routine = _ROUTINE + _FIRST_DEPLOY * _is_plain_first_deploy(before, after)
        for entry in after.entries_since(before.journal[-1].id if before.journal else 0):
            rollout = f"{metadata['namespace']}/{metadata['name']}"
            log.info(entry.message, rollout=rollout, type=str(entry.type))
            if entry.type not in routine:
                self._queue.add((metadata["namespace"], partial(self._post, state, entry)))

    def of_source(self, state: Obj, commands: Sequence[SourceCommand]) -> None:
        key = key_of(state)
        is_verified = admission.verifies_names(self._client, key)
        for each in commands:
            message = each.verb + credit(each.by, each.reason, is_verified)
            log.info(message, source=key.name, type=str(EventReason.COMMAND))
            entry = Entry(
                id=each.id, at=datetime.now(UTC), type=EventReason.COMMAND, message=message
            )
            self._queue.add((key.namespace, partial(self._post, state, entry)))

    def _post(self, state: Obj, entry: Entry) -> None:
        metadata = state["metadata"]
        subject = {field: metadata[field] for field in ("name", "namespace", "uid")}
        moment = clock_time(entry.at)
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {
                "name": f"{metadata['name'][:200]}-{metadata['uid'][:8]}.{entry.id}",
                "namespace": metadata["namespace"],
            },
            "involvedObject": {"apiVersion": state["apiVersion"], "kind": state["kind"], **subject},
            "type": "Warning" if entry.type in WARNINGS else "Normal",
            "reason": str(entry.type),
            "message": entry.message[:1000],
            "source": {"component": FIELD_MANAGER},
            "firstTimestamp": moment,
            "lastTimestamp": moment,
            "count": 1,
        }
        try:
            self._client.create(event)
        except ApiError as error:
            log.warning("cannot record an Event", error=str(error))


def _is_plain_first_deploy(before: Status, after: Status) -> bool:
    """These come by the thousand when a cluster is filled, and change no route."""
    rollout = after.manifest and after.manifest.rollout
    is_routed = dig(rollout, "spec", "strategy", "canary", "trafficRouting")
    is_first = not before.stable_revision and after.stable_revision in (
        None,
        after.current_revision,
    )
    return bool(rollout and is_first and not is_routed)
