"""One application behind a real router. What it serves is compared with what is confirmed."""

import math
from collections import Counter
from contextlib import contextmanager

import pytest

from tests.support import apps
from tests.support.waiting import eventually

SAMPLE = 400
# A reload restarts a router's rotation.
_OUT_OF_TURN = 2
# A fair router strays this many standard deviations in one sample of two million.
_DEVIATIONS = 5


def about(share, *, by_chance):
    """What a sample may show of a percentage. None and all are exact."""
    if share in (0, 100):
        return share
    spread = _DEVIATIONS * math.sqrt(share * (100 - share) / SAMPLE)
    return pytest.approx(share, abs=spread if by_chance else _OUT_OF_TURN)


class Application:
    def __init__(self, router, team):
        self.router, self.team, self.namespace = router, team, team.namespace

    def canary(self, *steps, services=("stable", "canary"), **fields):
        """Choose a canary strategy, and the objects that it needs."""
        routing = self.router.routing(self.namespace)
        routes = [step.get("setHeaderRoute") or step.get("setMirrorRoute") for step in steps]
        if names := dict.fromkeys(route["name"] for route in routes if route):
            routing = routing | {"managedRoutes": [{"name": name} for name in names]}
        self.strategy = apps.canary(*steps, routing=routing, **fields)
        if "pingPong" in fields:
            del self.strategy["canary"]["stableService"], self.strategy["canary"]["canaryService"]
        self.objects = [
            *map(self.router.service, services),
            *self.router.routes(self.namespace, *services),
        ]

    def blue_green(self, **fields):
        self.strategy = apps.blue_green(**fields)
        self.objects = [
            *map(self.router.service, ("stable", "canary")),
            *self.router.plain_routes(self.namespace, "stable"),
        ]

    def by_pod_count(self, *steps, **fields):
        self.strategy = {"canary": {"steps": list(steps), **fields}}
        self.objects = [
            self.router.service("stable"),
            *self.router.plain_routes(self.namespace, "stable"),
        ]

    def rollout(self, version, **options):
        rollout = apps.rollout(version, self.strategy, **{"replicas": 2, **options})
        self.router.adjust(rollout)
        return rollout

    def deploy(self, **options):
        rollout = self.rollout("v1", **options)
        self.team.deploy(rollout, self.objects, **self.router.settings(self.namespace))
        if "trafficRouting" not in self.strategy.get("canary", ()):
            self.router.wait_until_known(self.namespace)

    def push(self, version, **options):
        return self.team.push(self.rollout(version, **options))

    @contextmanager
    def under_load(self, broken=None, **options):
        """Deploy v1 and send requests. None may fail, unless the `broken` version answers it."""
        self.deploy(**options)
        with self.router.load(self.namespace, rate=30) as self.load:
            yield
        total = self.load.total
        print(total)
        assert total.sent and total.failed == total.versions[broken], total

    def paused(self, version, share, **fields):
        """Wait for a pause at which this share is confirmed, and see it served."""
        __tracebackhide__ = True
        self.team.wait(phase="Paused", confirmedWeight=share, timeout=60, **fields)
        self.assert_serves(version, share)

    def settled(self, version, phase="Healthy", **fields):
        """Wait until one version has all the traffic, and then until no other has pods."""
        __tracebackhide__ = True
        if phase == "Degraded":
            fields["confirmedWeight"] = 0
        self.team.wait(phase=phase, proof=self.router.proof, timeout=60, **fields)
        self.assert_serves(version, 100)
        eventually(lambda: self.team.sizes().keys() == {version}, timeout=60)
        self.assert_serves(version, 100)

    def held_and_aborted(self, cause):
        """The canary gets no request, status says why, and an abort ends."""
        with self.under_load():
            self.team.wait(phase="Progressing", commit=self.push("v2"), says=cause, timeout=60)
            assert self.team.status()["confirmedWeight"] == 0
            self.assert_serves("v2", 0)
            self.team.give("abort")
            self.settled("v1", "Degraded")

    def assert_serves(self, version, share):
        __tracebackhide__ = True
        served = self.load.sample(SAMPLE if 0 < share < 100 else SAMPLE // 8)
        print(f"{version}: confirmed {share}, served {served.share(version)}")
        assert served.share(version) == self.about(share), served

    def about(self, share, *, by_chance=False):
        return about(share, by_chance=by_chance or self.router.picks_by_chance)

    def with_headers(self, headers):
        """A sample of requests that carry these headers."""
        served = self.router.load(self.namespace, headers=headers).sample(SAMPLE // 8)
        assert not served.failed, served
        return served

    def received(self):
        """How many requests each version's pods have had, mirrored ones included."""
        counts = Counter()
        for pod in self.team.sandbox.node.pods():
            if pod.key.namespace == self.namespace:
                counts[pod.version] += sum(sum(t.buckets) for t in list(pod.tallies.values()))
        return counts
