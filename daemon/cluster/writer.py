"""Every write that is made for a source. Each is checked first, and carries a precondition."""

import re
from collections.abc import Callable

import structlog

from daemon.cluster.cache import Cache
from daemon.cluster.client import Client
from daemon.cluster.fights import Fights
from plans import diff
from plans.context.plan import Change
from plans.errors import ApiError, Conflict, Forbidden, Immutable
from plans.fights import fields_of
from plans.objects import POD, REPLICA_SET, Key, Obj, key_of

# The server's refusals carry no reason of their own for this.
_IMMUTABLE = re.compile(
    "immutable|may not change once set|cannot change roleRef|updates to .* are forbidden"
    "|pod updates may not change"
)

log = structlog.get_logger()


def precondition(live: Obj) -> list[Obj]:
    """The operations that go before a patch of this object."""
    metadata, kind = live["metadata"], key_of(live).kind
    if kind in (REPLICA_SET, POD):
        # Their status changes all the time, and none of our writes depends on it being unchanged.
        fields = ("uid", "generation") if kind == REPLICA_SET else ("uid",)
        return [{"op": "test", "path": f"/metadata/{f}", "value": metadata[f]} for f in fields]
    return _unchanged(live)


def _unchanged(live: Obj) -> list[Obj]:
    """Unlike a failed `test`, this is answered with a 409."""
    version = live["metadata"]["resourceVersion"]
    return [{"op": "replace", "path": "/metadata/resourceVersion", "value": version}]


def _operations(live: Obj, wanted: Obj, subresource: str) -> list[Obj]:
    if subresource == "status":
        # It is all ours, and setting it whole costs both sides less than a diff of it.
        return [{"op": "add", "path": "/status", "value": wanted["status"]}]
    return diff.patch(live, wanted)


def _undone(changes: list[Obj], wanted: Obj, result: Obj) -> list[Obj]:
    """What is still to be done to the fields that have just been patched."""
    patched = tuple(f"{each}/" for each in fields_of(changes))
    result = {**result, "metadata": {**result["metadata"]}}
    result["metadata"].pop("managedFields", None)
    left = diff.patch(*({k: v for k, v in o.items() if k != "status"} for o in (result, wanted)))
    return [each for each in left if f"{each['path']}/".startswith(patched)]


class Writer:
    def __init__(
        self,
        client: Client,
        cache: Cache,
        permit: Callable[[Key], None],
        fights: Fights | None = None,
    ) -> None:
        self._client = client
        self._cache = cache
        self._permit = permit
        self._fights = fights
        # What the server, or one of its webhooks, undid of the last patch on arrival.
        self._futile: dict[Key, list[Obj]] = {}

    @property
    def contested(self) -> dict[Key, str]:
        """For each object that is fought over, the fields and the other manager."""
        return self._fights.described() if self._fights else {}

    def permits(self, key: Key) -> bool:
        try:
            self._permit(key)
        except (Conflict, Forbidden):
            return False
        return True

    def is_needed(self, change: Change) -> bool:
        live, wanted = change.live, change.wanted
        if live is None or wanted is None:
            return live is None or "deletionTimestamp" not in live["metadata"]
        if live == wanted:
            return False
        futile = self._futile.get(change.key)
        return not futile or any(each not in futile for each in diff.patch(live, wanted))

    def apply(self, change: Change, subresource: str = "", longest_wait: float = 0) -> Obj | None:
        """The object as it is afterwards. In a fight, a repair is Deferred up to `longest_wait`."""
        live, wanted = change.live, change.wanted
        if not self.is_needed(change):
            return live
        self._permit(change.key)
        try:
            if wanted is None:
                assert live
                self._delete(live, change.orphan)
                return None
            result = (
                self._patch(live, wanted, subresource, longest_wait)
                if live
                else self._create(wanted)
            )
        except ApiError as error:
            if error.status == 409 or (live and self._is_outdated(live, error, subresource)):
                raise Conflict(f"{change.key}: {error}") from error
            is_immutable = live and error.status == 422 and _IMMUTABLE.search(str(error))
            refusal = Immutable if is_immutable else ApiError
            raise refusal(error.status, f"{change.key}: {error}") from error
        result["metadata"].pop("managedFields", None)
        self._cache.note(result)
        return result

    def replace(self, live: Obj, wanted: Obj) -> Obj | None:
        """Nothing is deleted unless the server would take what is to follow it."""
        self._permit(key := key_of(live))
        try:
            self._client.create(wanted, dry_run=True)
        except ApiError as error:
            # That the name is taken is the last thing that the server checks.
            if error.status != 409:
                raise ApiError(error.status, f"{key} is not replaced: {error}") from error
        self.apply(Change(live, None))
        return self.apply(Change(None, wanted))

    def evict(self, pod: Obj) -> None:
        key = key_of(pod)
        self._permit(key)
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": key.name, "namespace": key.namespace},
            "deleteOptions": {"preconditions": {"uid": pod["metadata"]["uid"]}},
        }
        try:
            self._client.request("POST", f"{self._client.path(key)}/eviction", eviction)
        except ApiError as error:
            if error.status not in (404, 409):
                raise ApiError(error.status, f"{key}: {error}") from error
        log.info("evicted", object=str(key))

    def _is_outdated(self, live: Obj, error: ApiError, subresource: str) -> bool:
        """A failed `test` is a 422 that names no field, but so is a patch that can never apply."""
        if error.status == 422 and "rejected our request" in str(error):
            try:
                self._client.patch(key_of(live), _unchanged(live), subresource=subresource)
            except ApiError as answer:
                return answer.status in (404, 409)
        return error.status == 404

    def _create(self, wanted: Obj) -> Obj:
        key, result = key_of(wanted), self._client.create(wanted)
        log.info("created", object=str(key))
        self._forget(key)
        return result

    def _patch(self, live: Obj, wanted: Obj, subresource: str, longest_wait: float) -> Obj:
        key, changes = key_of(live), _operations(live, wanted, subresource)
        fights = None if subresource else self._fights
        repair = fights.admit(wanted, changes, longest_wait) if fights else (set(), "")
        result = self._client.patch(
            key,
            precondition(live) + changes,
            subresource=subresource,
            api_version=live["apiVersion"],
        )
        self._futile.pop(key, None)
        if result["metadata"]["resourceVersion"] == live["metadata"]["resourceVersion"]:
            self._futile[key] = diff.patch(live, wanted)
        elif not subresource:
            log.info("patched", object=str(key), paths=[each["path"] for each in changes])
            # A webhook that also stamps the time makes a new version of a patch that it undoes.
            if undone := _undone(changes, wanted, result):
                self._futile[key] = undone
            if fights:
                fights.note(wanted, *repair, longest_wait)
        return result

    def _delete(self, live: Obj, orphan: bool) -> None:
        key = key_of(live)
        unchanged = {field: live["metadata"][field] for field in ("uid", "resourceVersion")}
        self._client.delete(key, unchanged, orphan=orphan)
        log.info("deleted", object=str(key))
        self._forget(key)
        # Orphaning is done by a finalizer too.
        if not (orphan or live["metadata"].get("finalizers")):
            self._cache.forget(live)

    def _forget(self, key: Key) -> None:
        """What was written to an object says nothing about the next of its name."""
        self._futile.pop(key, None)
        if self._fights:
            self._fights.forget(key)
