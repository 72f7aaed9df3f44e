"""What one source has lately written, to tell a fight from a change of mind."""

import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress

import orjson
import structlog

from daemon.cluster.client import FIELD_MANAGER, Client
from plans.errors import ApiError, Deferred
from plans.fights import PEACE, Fight, fields_of, manager_of, restored
from plans.objects import Key, Obj, key_of

log = structlog.get_logger()


class Fights:
    def __init__(
        self,
        client: Client,
        report: Callable[[], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._client, self._report, self._clock = client, report, clock
        self._lock = threading.Lock()
        # Oldest first. Compressed, since one commit can write every object.
        self._written: dict[Key, tuple[float, bytes]] = {}
        self._fights: dict[Key, Fight] = {}

    def described(self) -> dict[Key, str]:
        with self._lock:
            self._expire()
            return {key: each.described(key) for key, each in self._fights.items() if each.is_on}

    def admit(
        self, wanted: Obj, operations: list[Obj], longest_wait: float
    ) -> tuple[set[str], str]:
        """The fields that this patch writes back, and who changed them. It raises Deferred."""
        key, fields = key_of(wanted), fields_of(operations)
        with self._lock:
            self._expire()
            written, fight = self._written.get(key), self._fights.get(key)
            last = orjson.loads(zlib.decompress(written[1])) if written else None
            repaired = restored(fields, wanted, last) if last else set()
            # Whatever is new, such as an abort's weights, never waits.
            if fight and repaired == fields and (wait := fight.wait(longest_wait, self._clock())):
                raise Deferred(fight.described(key), wait)
        if fight and repaired:
            # The cache keeps no managers, and our write is about to take the fields over.
            with suppress(ApiError):
                if live := self._client.get(key, wanted["apiVersion"]):
                    return repaired, manager_of(live, repaired, FIELD_MANAGER)
        return repaired, ""

    def note(self, wanted: Obj, repaired: set[str], manager: str, longest_wait: float) -> None:
        key, now, before = key_of(wanted), self._clock(), self.described()
        copy = zlib.compress(orjson.dumps(wanted), level=1)
        with self._lock:
            self._written.pop(key, None)
            self._written[key] = now, copy
            if not repaired:
                return
            fight = self._fights.setdefault(key, Fight())
            fight.repairs += 1
            fight.fields |= repaired
            fight.repaired_at[longest_wait] = now
            if manager and not (fight.manager and manager.startswith("probably ")):
                fight.manager = manager
        if (after := self.described().get(key)) != before.get(key):
            log.warning("contested", object=str(key), message=after)
            self._report()

    def forget(self, key: Key) -> None:
        with self._lock:
            self._written.pop(key, None)

    def _expire(self) -> None:
        now = self._clock()
        while self._written and self._written[key := next(iter(self._written))][0] + PEACE < now:
            del self._written[key]
        self._fights = {key: each for key, each in self._fights.items() if now <= each.ends_at}
