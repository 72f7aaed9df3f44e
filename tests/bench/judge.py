"""How often the built-in judge is wrong, beside a Mann-Whitney test repeated at every look.

100 requests a second, 10% to each arm, a 1% error rate, and a look every 10 s for 30 minutes. The
judge runs with its defaults and stops at its first decision, as it does in a release.
"""

import argparse
import math
import random
import statistics
from collections import Counter
from itertools import accumulate
from typing import NamedTuple

from plans.analysis.compare import compare_counts
from plans.analysis.metrics import Outcome
from plans.analysis.settings import Compare
from plans.analysis.statistics import Counts

LOOK_SECONDS = 10
LOOKS = 180
REQUESTS_PER_LOOK = 100
BASE_RATE = 0.01
SETTINGS = Compare(baseline="b", canary="c", baseline_total="B", canary_total="C")
MANN_WHITNEY_Z = statistics.NormalDist().inv_cdf(1 - SETTINGS.alpha)

# How a pod's own error rate differs from its version's, as a factor drawn once for each pod.
SPREADS = {
    "none": lambda rng: 1.0,
    "within ±20%": lambda rng: rng.uniform(0.8, 1.2),
    "sd 20%": lambda rng: max(rng.gauss(1, 0.2), 0.01),
}
FLEETS = [
    ("none", 1),
    ("within ±20%", 1),
    ("within ±20%", 3),
    ("sd 20%", 1),
    ("sd 20%", 3),
    ("sd 20%", 5),
]


class Trial(NamedTuple):
    outcome: Outcome
    minutes: float
    mann_whitney_alarmed: bool


def errors_per_look(rng, rate):
    """Independent errors, found by drawing the number of good requests between them."""
    counts, position = [0] * LOOKS, -1
    while True:
        position += 1 + int(math.log(1 - rng.random()) / math.log(1 - rate))
        if position >= LOOKS * REQUESTS_PER_LOOK:
            return counts
        counts[position // REQUESTS_PER_LOOK] += 1


def judge(baseline, canary):
    for look, errors in enumerate(zip(accumulate(baseline), accumulate(canary), strict=True), 1):
        arms = (Counts(count, look * REQUESTS_PER_LOOK) for count in errors)
        outcome = compare_counts(*arms, SETTINGS).phase
        if outcome != Outcome.UNDECIDED:
            break
    return outcome, look * LOOK_SECONDS / 60


def mann_whitney_alarms(baseline, canary):
    """One-sided, corrected for ties and continuity, on the errors of each look from the fifth."""
    old, new = Counter(), Counter()
    for n, (before, after) in enumerate(zip(baseline, canary, strict=True), 1):
        old[before] += 1
        new[after] += 1
        u = ties = below = 0
        for value in sorted(old.keys() | new.keys()):
            u += new[value] * (below + old[value] / 2)
            below += old[value]
            ties += (old[value] + new[value]) ** 3 - old[value] - new[value]
        variance = n * n / 12 * (2 * n + 1 - ties / (2 * n * (2 * n - 1)))
        if n >= 5 and variance > 0 and u - n * n / 2 - 0.5 > MANN_WHITNEY_Z * math.sqrt(variance):
            return True
    return False


def simulate(spread, pods, factor, runs):
    rng = random.Random(f"{spread}/{pods}/{factor}")

    def arm(rate):
        return errors_per_look(
            rng, rate * statistics.fmean(SPREADS[spread](rng) for _ in range(pods))
        )

    pairs = ((arm(BASE_RATE), arm(BASE_RATE * factor)) for _ in range(runs))
    return [Trial(*judge(*pair), mann_whitney_alarms(*pair)) for pair in pairs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    runs = parser.parse_args().runs
    print("| Canary | Pod variation | Pods an arm | Fail | Pass | Minutes | Mann-Whitney alarms |")
    print("|---|---|---|---|---|---|---|")
    for canary, factor in (("equal", 1), ("doubled errors", 2)):
        for spread, pods in FLEETS:
            trials = simulate(spread, pods, factor, runs)
            outcomes = Counter(trial.outcome for trial in trials)
            print(
                f"| {canary} | {spread} | {pods} | {outcomes[Outcome.FAILED] / runs:.2%}"
                f" | {outcomes[Outcome.SUCCESSFUL] / runs:.2%}"
                f" | {statistics.median(trial.minutes for trial in trials):.0f}"
                f" | {sum(trial.mann_whitney_alarmed for trial in trials) / runs:.2%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
