"""One five-step Canary, under the real Flagger (FLAGGER=PATH) and under Weighbridge."""

import os
import time
from typing import NamedTuple

from daemon.sandbox.traffic.traefik import Traefik
from tests.bench.bench import PROMPT
from tests.bench.cases.writes import breakdown
from tests.bench.figures import OURS, PEER, Row
from tests.support import flagger
from tests.support.real_flagger import Flagger, running_flagger
from tests.support.team import Team

_NAMESPACE = "shop"
# Flagger takes no interval under 10 s.
_ANALYSIS = {"interval": "10s", "stepWeight": 10, "maxWeight": 50}
_OBJECTS = flagger.on_traefik("nginx", _NAMESPACE, _ANALYSIS)


class Release(NamedTuple):
    seconds: float
    writes: list


def five_steps(bench):
    work = "A five-step Canary beside Flagger"
    if not os.environ.get("FLAGGER"):
        yield Row(work, "not run: FLAGGER=PATH is not given")
        return

    def measure(contender):
        with bench.sandbox() as sandbox, Traefik(sandbox, throttle=PROMPT) as traefik:
            return _ours(sandbox, traefik) if contender == OURS else _theirs(sandbox)

    runs = bench.interleave(measure, OURS, PEER)
    seconds, writes = runs.of(lambda run: run.seconds), runs.of(lambda run: len(run.writes))
    yield seconds.row(work, "{:.1f} s", "less", seconds.median() < seconds.median(PEER))
    yield writes.row("The same: writes", "{:g}", "fewer", writes.median() < writes.median(PEER))
    yield runs.text_row("The same, by kind", lambda each: breakdown(each[-1].writes))


def _ours(sandbox, traefik):
    sandbox.create_namespace(_NAMESPACE)
    team = Team(sandbox, _NAMESPACE, traefik)
    with team.cleanup:
        team.repository.commit({"canary.yaml": _OBJECTS, "app.yaml": [flagger.deployment("v1")]})
        team.start()
        team.wait(phase="Healthy")
        team.repository.commit({"app.yaml": [flagger.deployment("v2")]})
        began = time.time()
        team.wait(phase="Healthy", commit=team.sync()["commit"], timeout=180)
        seconds = time.time() - began
        team.wait_for_sizes(v2=2, timeout=60)
        return Release(seconds, _writes(team.user, began))


def _theirs(sandbox):
    user = sandbox.user("flagger", namespace="delivery")
    with running_flagger(sandbox, user.kubeconfig):
        team = Flagger(sandbox, _NAMESPACE)
        team.apply(flagger.deployment("v1"), *_OBJECTS)
        team.wait("Initialized")
        began = time.time()
        team.apply(flagger.deployment("v2"))
        team.wait("Succeeded")
        return Release(time.time() - began, _writes(user, began))


def _writes(user, since):
    time.sleep(2)
    return [w for w in user.audit.writes() if w.resource != "leases" and w.received >= since]
