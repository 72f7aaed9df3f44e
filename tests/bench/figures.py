"""Results of repeated runs, and the rows that report them."""

from statistics import median
from typing import NamedTuple

OURS, BASELINE, PEER = CONTENDERS = "Weighbridge", "Baseline", "Peer"
HEADING = f"| Work | {' | '.join(CONTENDERS)} | Target | Result |\n{'|---' * 6}|"


class Row(NamedTuple):
    work: str
    ours: str
    baseline: str = ""
    peer: str = ""
    target: str = ""
    # None if there is no target, or if it needs a contender that was not given.
    met: bool | None = None

    def __str__(self):
        verdict = {True: "met", False: "**missed**", None: "not judged" if self.target else ""}
        return f"| {' | '.join([*self[:-1], verdict[self.met]])} |"


class Runs(dict):
    """For each contender that ran, a result of each run."""

    def of(self, value):
        return Runs({name: [value(each) for each in results] for name, results in self.items()})

    def median(self, name=OURS):
        return median(self[name])

    def at_most(self, factor, other):
        """Whether our median is within this multiple of another's. None if that did not run."""
        return self.median() <= factor * self.median(other) if other in self else None

    def row(self, work, form, target="", met=None):
        """Each contender's median in a form such as "{:.1f} s", and the range."""
        return self.text_row(work, lambda samples: spread(samples, form), target, met)

    def text_row(self, work, describe, target="", met=None):
        cells = (describe(self[name]) if name in self else "" for name in CONTENDERS)
        return Row(work, *cells, target, met)


def spread(samples, form):
    low, high = (form.partition(" ")[0].format(each(samples)) for each in (min, max))
    return form.format(median(samples)) + (f" ({low} to {high})" if low != high else "")
