"""A sequential test of whether requests follow the wanted shares.

The rivals are the earlier splits, and the wanted one with any share off by the tolerance. A round
passes once the counts are 1/a times likelier under the wanted shares than under each rival. If a
rival is the truth, that ratio is a martingale with mean one, so it ever reaches 1/a with a chance
of at most a (Ville's inequality), and a share that is further off reaches it more rarely still.
A round that speaks against the wanted shares is dropped, since the router may yet change. Round k
gets a = errorRate / (k(k+1)), and these add up to the error rate over any number of rounds.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Self

from pydantic import Field, model_validator

from plans.model import Model

# By outcome, such as a revision. Shares are above zero and add up to one.
Shares = Mapping[str, float]
# Requests whose outcome is not known are counted under None.
Counts = Mapping[str | None, float]

# Evidence against the wanted shares that drops a round. It takes more once a round has passed.
_DOUBT = math.log(1e2)
_DOUBT_AFTER_PASSING = math.log(1e6)


class Strictness(Model):
    # The chance of ever confirming a write while the router holds a rival.
    error_rate: Annotated[float, Field(gt=0, le=0.2)] = 0.01
    # In percentage points.
    tolerance: Annotated[float, Field(ge=1, le=50)] = 10
    # Both are for one round.
    min_requests: Annotated[int, Field(ge=1)] = 50
    max_requests: Annotated[int, Field(ge=1)] = 5000

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        needed = max(self.min_requests, math.ceil(2 * self.bar(1) / (self.tolerance / 100) ** 2))
        if self.max_requests < needed:
            raise ValueError(f"these settings need a maxRequests of at least {needed}")
        return self

    def bar(self, round: int) -> float:
        return math.log(round * (round + 1) / self.error_rate)

    def room_for(self, one: Shares, other: Shares) -> float:
        """The requests that a round needs to tell two apart, by the Bhattacharyya distance."""
        overlap = sum(math.sqrt(share * other.get(outcome, 0)) for outcome, share in one.items())
        return self.bar(1) / -_log(overlap) if one != other and overlap < 1 else math.inf


class Trial:
    def __init__(
        self,
        wanted: Shares,
        earlier: Iterable[Shares],
        strictness: Strictness,
        vital: Iterable[Shares] = (),
    ) -> None:
        """`vital` are those of `earlier` that must be ruled out, however long a round takes."""
        self.wanted = wanted
        self._strictness = strictness
        needs = (strictness.room_for(wanted, each) for each in vital)
        self._room = max([strictness.max_requests, *filter(math.isfinite, needs)])
        self._rivals = [each for each in earlier if self.tells_from(each)]
        self._rivals += _neighbours(wanted, strictness.tolerance / 100)
        self._counts: defaultdict[str | None, float] = defaultdict(float)
        # Rounds passed since the last one that was dropped, and rounds dropped in all.
        self.passes = 0
        self.drops = 0
        # Whether the last dropped round had requests with no outcome.
        self.had_failures = False

    def tells_from(self, other: Shares) -> bool:
        return self._strictness.room_for(self.wanted, other) <= self._room

    def add(self, counts: Counts) -> None:
        for outcome, count in counts.items():
            if count > 0:
                self._counts[outcome] += count
        total = sum(self._counts.values())
        evidence = min(map(self._evidence, self._rivals), default=math.inf)
        bar = self._strictness.bar(self.drops + 1)
        doubt = _DOUBT_AFTER_PASSING if self.passes else _DOUBT
        if (
            evidence < -doubt
            or self._counts.keys() - self.wanted.keys() - {None}
            or (
                total >= self._fewest(bar)
                and self._failures > total * self._strictness.tolerance / 100
            )
        ):
            self._drop()
        elif evidence >= bar and total - self._failures >= self._fewest(bar):
            self.passes += 1
            self._counts.clear()
        elif total >= self._room:
            self._drop()

    @property
    def _failures(self) -> float:
        return self._counts.get(None, 0)

    def _drop(self) -> None:
        self.passes, self.drops, self.had_failures = 0, self.drops + 1, self._failures > 0
        self._counts.clear()

    def _fewest(self, bar: float) -> float:
        """Enough for an outcome that should get nothing to show, if it gets the tolerance."""
        strictness = self._strictness
        return max(strictness.min_requests, bar / -math.log(1 - strictness.tolerance / 100))

    def _evidence(self, rival: Shares) -> float:
        """The log likelihood ratio. A failure counts as whichever outcome suits the rival best."""
        ratios: dict[str | None, float] = {
            outcome: _log(self.wanted.get(outcome, 0)) - _log(rival.get(outcome, 0))
            for outcome in self.wanted.keys() | rival.keys()
        }
        ratios[None] = min(ratios.values())
        terms = [count * ratios.get(outcome, -math.inf) for outcome, count in self._counts.items()]
        return -math.inf if -math.inf in terms else sum(terms)


def _neighbours(wanted: Shares, tolerance: float) -> Iterator[Shares]:
    for outcome, share in wanted.items() if len(wanted) > 1 else ():
        for moved in (share - tolerance, share + tolerance):
            if -1e-9 < moved < 1 + 1e-9:
                rest = {o: s * (1 - moved) / (1 - share) for o, s in wanted.items()}
                yield {o: s for o, s in (rest | {outcome: moved}).items() if s > 1e-9}


def _log(share: float) -> float:
    return math.log(share) if share > 0 else -math.inf
