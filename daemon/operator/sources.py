"""Asking a source to sync, and suspending it."""

import secrets

from daemon.cluster.client import Client
from plans.objects import Key, Obj, dig


def ask(client: Client, key: Key, **spec: object) -> int:
    """Change a SourceState's spec and ask for a sync. Returns the generation to wait for."""
    changed = client.patch(key, {"spec": {**spec, "syncRequest": secrets.token_hex(8)}})
    return int(changed["metadata"]["generation"])


def has_answered(state: Obj, generation: int) -> bool:
    """Whether a sync that began after the request has ended."""
    return bool(dig(state, "status", "observedGeneration", default=0) >= generation)
