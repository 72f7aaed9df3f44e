"""Tests that stay valid however often they are looked at.

All rest on one bet. Each of some trials is a hit with chance at most p, if the null hypothesis
holds. The likelihood ratio of any higher chance against p is then a supermartingale, and so is the
mean of several. By Ville's inequality it ever reaches 1/alpha with probability at most alpha.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple

# The alternatives that the bet is spread over, as multiples of the null's odds.
_ODDS = (1.1, 1.25, 1.5, 2.0, 3.0, 10.0)


def log_evidence(hits: float, misses: float, chance: float) -> float:
    """The logarithm of the e-value for "a hit is likelier than `chance`"."""
    logs = [
        hits * math.log(odds) - (hits + misses) * math.log1p(chance * (odds - 1)) for odds in _ODDS
    ]
    top = max(logs)
    return top + math.log(sum(math.exp(each - top) for each in logs) / len(logs))


class Counts(NamedTuple):
    events: float
    total: float

    @property
    def rate(self) -> float:
        return self.events / self.total


def log_evidence_of_ratio(high: Counts, low: Counts, ratio: float) -> float:
    """For "the rate of `high` is more than `ratio` times that of `low`".

    At exactly that ratio, an event falls on `high` with a chance that depends on the two totals
    alone, however the load and the common rate vary.
    """
    exposure = ratio * high.total
    return log_evidence(high.events, low.events, exposure / (exposure + low.total))


class Distribution(NamedTuple):
    """A number of observations, and the value of the one at each rank, from 1."""

    size: int
    at_rank: Callable[[float], float]
    # A histogram's last finite edge. A value beyond it is infinite, and known only to exceed this.
    ceiling: float = math.inf

    @classmethod
    def of_samples(cls, samples: Sequence[float]) -> "Distribution":
        ordered = sorted(samples)
        return cls(len(ordered), lambda rank: ordered[math.ceil(rank) - 1])

    @classmethod
    def of_histogram(cls, buckets: Sequence[tuple[float, float]]) -> "Distribution":
        """From (upper edge, cumulative count). Values spread evenly over a bucket, as in PromQL."""
        points = [(0.0, 0.0), *sorted(buckets)]

        def at_rank(rank: float) -> float:
            above = next(i for i, (_, count) in enumerate(points) if count >= rank)
            (low, before), (high, upto) = points[above - 1], points[above]
            return low + (high - low) * (rank - before) / (upto - before)

        ceiling = max(edge for edge, _ in points if edge < math.inf)
        return cls(int(points[-1][1]), at_rank, ceiling)

    def quantile(self, share: float) -> float:
        return self.at_rank(share * self.size)

    def bounds(self, share: float, alpha: float) -> tuple[float, float]:
        """Where the true quantile lies. Each end is ever wrong with chance at most alpha."""
        size, needed = self.size, -math.log(alpha)

        def fewest_hits_to_refute(chance: float) -> int:
            return bisect_left(
                range(size + 1), needed, key=lambda hits: log_evidence(hits, size - hits, chance)
            )

        upper, lower = fewest_hits_to_refute(share), size + 1 - fewest_hits_to_refute(1 - share)
        return (
            min(self.at_rank(lower), self.ceiling) if lower >= 1 else 0.0,
            self.at_rank(upper) if upper <= size else math.inf,
        )
