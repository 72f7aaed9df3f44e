"""Five weight steps on a real router, against the time that the router itself takes."""

import os
import re
from functools import partial
from pathlib import Path
from typing import NamedTuple

import urllib3

from routers.witnesses.ingress_nginx import WORKER_LAG
from tests.bench.figures import Row
from tests.bench.manifests import FIVE_WEIGHTS, weights
from tests.bench.observing import readings_of
from tests.real_routers.adapters.ingress_nginx import IngressNginx
from tests.real_routers.adapters.istio import IstioGateway
from tests.real_routers.application import Application
from tests.support.team import Team

_NAMESPACE = "shop"
_ROUTES = ("ingresses", "virtualservices")
_ENVOY_CANARY = re.compile(r'\|\|canary\.[^"]+",\s+"weight": (\d+)')


class Timing(NamedTuple):
    steps: float
    lag: float


def istio(bench):
    def weight(router):
        urls = (f"{each.admin_url}/config_dump?resource=" for each in router.proxies)
        dumps = (urllib3.request("GET", f"{url}dynamic_route_configs").data for url in urls)
        return min(map(_envoy_weight, dumps))

    yield from _five_steps(bench, IstioGateway, weight)


def ingress_nginx(bench):
    def weight(router):
        urls = (f"{each.status_url}/configuration/backends" for each in router.replicas)
        lists = (urllib3.request("GET", url).json() for url in urls)
        return min(max(b["trafficShapingPolicy"]["weight"] for b in each) for each in lists)

    # No data shows when a worker has taken up the list, which it does once a second.
    yield from _five_steps(bench, IngressNginx, weight, unseen_lag=WORKER_LAG)


def _envoy_weight(dump):
    """A route with one backend has no weights."""
    weighted = _ENVOY_CANARY.search(dump.decode())
    return int(weighted[1]) if weighted else 100 * (b"||canary." in dump)


def _five_steps(bench, adapter, weight_of, unseen_lag=0.0):
    work = f"Five weight steps on {adapter.name}"
    if missing := [name for name in adapter.needs if not os.environ.get(name)]:
        yield Row(work, f"not run: {missing[0]}=PATH is not given")
        return
    paths = {name: Path(os.environ[name]).resolve(strict=True) for name in adapter.needs}

    def measure(_):
        with bench.sandbox(proxy=True) as sandbox:
            router = adapter(sandbox, paths)
            sandbox.create_namespace(_NAMESPACE)
            team = Team(sandbox, _NAMESPACE, traefik=None)
            with router.cleanup, team.cleanup:
                router.start()
                steps, lag = _release(Application(router, team), partial(weight_of, router))
        return Timing(steps, lag + len(FIVE_WEIGHTS) * unseen_lag)

    runs = bench.compare(measure)
    ratio = runs.of(lambda run: run.steps / run.lag)
    yield runs.of(lambda run: run.steps).row(work, "{:.2f} s")
    work = "The same, against the router's own lag"
    yield ratio.row(work, "{:.2f} times", "within 1.3 times", ratio.median() <= 1.3)


def _release(app, read_weight):
    """From the first weight's write to the fifth step's end, and the lag of the five writes."""
    team = app.team
    app.canary(*weights(*FIVE_WEIGHTS))
    app.deploy()
    before = len(team.writes())
    with readings_of(read_weight, every=0.02) as readings:
        team.wait(phase="Healthy", commit=app.push("v2", replicas=5), timeout=180)
    writes = team.writes()[before:]
    written = [w.answered for w in writes if w.resource in _ROUTES and w.code < 300]
    assert len(written) == len(FIVE_WEIGHTS) + 1, written
    held = [next(r.asked for r in readings if r.weight == each) for each in FIVE_WEIGHTS]
    # The stable Service is repointed as soon as the last step has ended.
    ended = next(w.received for w in writes if w.name == "stable" and w.received > held[-1])
    return ended - written[0], sum(held) - sum(written[:-1])
