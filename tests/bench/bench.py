"""What a case is given: the options, and a new sandbox for each run of a product."""

import itertools
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from daemon.sandbox.sandbox import Sandbox
from daemon.sandbox.traffic.traefik import Traefik
from tests.bench.figures import BASELINE, OURS, PEER, Runs
from tests.bench.products import Peer, Product, Weighbridge
from tests.bench.profiling import profiled
from tests.support.fake_aws import AlbController, Aws

# Seconds between reloads: Traefik's own default, and one that adds next to no lag.
LAGGING, PROMPT = 2.0, 0.01
_serial = itertools.count(1)


def witness(traefik, rollouts="*"):
    return {"type": "traefik", "url": traefik.api_url, "rollouts": [rollouts]}


class Stage(NamedTuple):
    product: Product
    traefik: Traefik | None
    alb: AlbController | None


@dataclass(frozen=True)
class Bench:
    case: str
    folder: Path
    scale: float = 1.0
    runs: int = 3
    baseline: Path | None = None
    peer: Path | None = None
    peer_crds: Path | None = None
    profile: Path | None = None

    def scaled(self, number, least=1):
        return max(least, round(number * self.scale))

    def compare(self, measure, *others):
        """Measure Weighbridge, and those of the others that were given."""
        given = {BASELINE: self.baseline, PEER: self.peer}
        return self.interleave(measure, OURS, *filter(given.get, others))

    def interleave(self, measure, *contenders):
        """They take turns, since the speed of a shared machine drifts."""
        runs = Runs({name: [] for name in contenders})
        for _, name in itertools.product(range(self.runs), contenders):
            runs[name].append(measure(name))
        return runs

    def sandbox(self, proxy=False, **options):
        return Sandbox(self.folder / f"{self.case}-{next(_serial)}", proxy=proxy, **options)

    @contextmanager
    def stage(self, contender=OURS, *, throttle=None, alb=False, proxy=False, env=None):
        """With a throttle, a Traefik runs too."""
        with ExitStack() as stack:
            enter = stack.enter_context
            sandbox = enter(self.sandbox(proxy))
            traefik = enter(Traefik(sandbox, throttle=throttle)) if throttle else None
            balancer = enter(AlbController(enter(Aws()), sandbox.client)) if alb else None
            env = balancer.aws.env if balancer else env
            if contender == PEER:
                product = Peer(sandbox, self.peer, self.peer_crds, env)
            else:
                program = self.baseline if contender == BASELINE else None
                product = Weighbridge(sandbox, [witness(traefik)] if traefik else [], env, program)
            yield Stage(enter(product), traefik, balancer)

    def profiling(self, product, part=None):
        """Goes round the part of a case that is measured."""
        if not (self.profile and product.name == OURS):
            return nullcontext()
        return profiled(product.process.child.pid, self.profile / f"{part or self.case}.folded")
