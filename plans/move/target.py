"""Where a strategy wants a Rollout to be, and what a move toward it has to go by."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from datetime import datetime

from plans.move.sizing import Budget, Sizing
from plans.objects import Obj
from plans.pods.revisions import Revisions
from plans.state.ledger import Ledger
from plans.state.rollout import Retirement, Workload
from plans.traffic import Endpoints, Proof, Split


@dataclass(frozen=True)
class Target:
    split: Split
    # The size of each ReplicaSet. One that is not here is drained.
    pods: Mapping[str, int]
    # The available pods that each revision needs before it is given traffic.
    ready: Mapping[str, int]
    # The revision that takes whatever traffic has nowhere else to go, and its backend.
    # A stand-alone Experiment has neither.
    fallback: str
    fallback_backend: str = ""
    # The fallback has never served: it is the first revision, or replaces a dead one.
    fresh: bool = False
    # Traffic returns to it without waiting for a witness, and if forced, for capacity either.
    urgent: bool = False
    forced: bool = False
    # Set where pod counts, not a router, divide the traffic.
    budget: Budget | None = None
    # An experiment's ReplicaSets, which stand outside the budget.
    arms: frozenset[str] = frozenset()
    # Revisions that have one pod more than they need, so that their pods can be restarted.
    surged: frozenset[str] = frozenset()
    # The size that the Deployment of a `workloadRef` is to reach.
    workload: Workload | None = None
    # Services and routes are given back once only the fallback runs.
    hands_over: bool = False
    # Deployments whose pods are to serve in place of ours.
    successors: tuple[str, ...] = ()

    @property
    def advances_by_pods(self) -> bool:
        return self.budget is not None and not self.urgent

    def abandons(self, revision: str) -> bool:
        is_kept = revision == self.fallback or self.pods.get(revision) or self.split.names(revision)
        return not is_kept


@dataclass(frozen=True)
class Query:
    """What witnesses are to be asked. An answer to one key is no answer to another."""

    key: Hashable
    split: Split
    earlier: tuple[Split, ...]
    # With a router, by backend. Without one, by Service.
    endpoints: Mapping[str, Endpoints]


@dataclass(frozen=True)
class Verdict:
    key: Hashable
    # When every witness began to agree; None while one does not.
    agreed_since: datetime | None = None
    proof: Proof = Proof.UNCONFIRMED
    objection: str = ""
    router_ids: dict[str, str] | None = None


@dataclass(frozen=True)
class WitnessState:
    """The witnesses of one Rollout, as data."""

    # False where there is nobody to ask, or the Rollout has opted out.
    asked: bool = False
    # Why the witnesses can never confirm this Rollout, and the setting that would mend it.
    lack: str | None = None
    verdict: Verdict | None = None
    settle_seconds: float = 0


@dataclass(frozen=True)
class MoveContext:
    """What is known before a move."""

    now: datetime
    revisions: Revisions
    sizing: Sizing
    routed: bool
    ledger: Ledger
    retiring: Mapping[str, Retirement]
    workload: Workload | None
    deployments: Mapping[str, Obj]
    witnesses: WitnessState
    # The serial of the split that the live objects were seen to carry.
    applied: int | None
    # Why the objects cannot carry it.
    fault: str | None = None
    # The stage's weight has been in effect already.
    has_reached: bool = False
