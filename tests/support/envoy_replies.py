"""What the real Envoy answered for given objects, replayed. `make record-envoy` asks it again.

    with AdminServer(envoy_replies.istio_sidecar, objects) as proxy: ...

A recording is found by the objects alone, so a router that writes them otherwise needs a new one.
"""

import hashlib
import json
from functools import cache, partial
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "routers" / "witnesses" / "envoy_replies"
# While recording: by proxy, a function from objects to the real proxy's replies.
LIVE = {}


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def state_of(objects):
    return digest(sorted(map(digest, objects)))


@cache
def recording(proxy):
    """`states` lists the ids of each reply's entries. Most recur, so `entries` has each once."""
    return json.loads((FOLDER / f"{proxy}.json").read_text())


def recorded(proxy, state):
    whole = recording(proxy)
    assert state in whole["states"], f"{proxy} never had these objects; run `make record-envoy`"
    return {
        path: {"configs": [whole["entries"][each] for each in ids]}
        for path, ids in zip(whole["paths"], whole["states"][state], strict=True)
    }


def _replies(proxy, objects):
    return LIVE[proxy](objects) if proxy in LIVE else recorded(proxy, state_of(objects))


istio_gateway = partial(_replies, "istio-gateway")
istio_sidecar = partial(_replies, "istio-sidecar")
envoy_gateway = partial(_replies, "envoy-gateway")
