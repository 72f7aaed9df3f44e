"""Asking witnesses, again and again, until they agree or the question is withdrawn."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from daemon.control.pool import Pool
from plans.manifests.rollout import Rollout
from plans.move.evidence import PATIENCE
from plans.move.target import Inquiry, Panel, Testimony
from plans.objects import SERVICE, Key
from plans.traffic import Proof
from plans.workspace import Objects, Unroutable, Workspace
from routers.base import Router
from routers.witnesses.base import NotConfirmed, Question, Witness

_THREADS_PER_WITNESS = 8
# Questions are spaced by this fraction of how long they have waited, and by how many a witness has.
_SLOWDOWN = 60
_QUESTIONS_A_SECOND = 100
_SLOWEST_POLL = 2.0
# A changed objection costs a status write.
_OBJECTION_SECONDS = 5.0


@dataclass
class _Seat:
    """One witness, on one router or, without any, on the Services."""

    witness: Witness[Any]
    router: Router[Any] | None
    agreed_since: datetime | None = None
    proof: Proof = Proof.ENDPOINTS
    objection: str = ""


@dataclass
class _Case:
    inquiry: Inquiry
    seats: list[_Seat]
    is_audit: bool
    opened_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    objection: str = ""
    objected_at: float = -_OBJECTION_SECONDS

    @property
    def agreed_since(self) -> datetime | None:
        times = [seat.agreed_since for seat in self.seats]
        return max(filter(None, times)) if all(times) else None

    @property
    def proof(self) -> Proof:
        """Each router counts by its best witness, and the Rollout by its weakest router."""
        routers = {id(seat.router) for seat in self.seats}
        best = (_best(s.proof for s in self.seats if id(s.router) == each) for each in routers)
        return min(best, key=lambda proof: proof.strength)


class Inquiries:
    def __init__(
        self,
        witnesses: Sequence[Witness[Any]],
        objects: Objects,
        settle_seconds: float,
        wake: Callable[[Key], None],
    ) -> None:
        self._witnesses = witnesses
        self._objects = objects
        self._settle_seconds = settle_seconds
        self._wake = wake
        # A pool each, so that one that hangs delays no other.
        self._pools = {id(each): Pool(each.type, _THREADS_PER_WITNESS) for each in witnesses}
        self._cases: dict[Key, _Case] = {}
        self._dissents: dict[Key, str | None] = {}

    def panel(self, key: Key, rollout: Rollout, routers: Sequence[Router[Any]]) -> Panel:
        canary = rollout.spec.strategy.canary
        least = canary.traffic_routing.confirm if canary and canary.traffic_routing else None
        if least == "none":
            return Panel(settle_seconds=self._settle_seconds)
        seats = self._seats(key, routers)
        lack = next(filter(None, (_lack(router, seats, least) for router in routers)), None)
        return Panel(bool(seats), lack, self._testimony(key), self._settle_seconds)

    def witnesses_for(self, key: Key, routers: Sequence[Router[Any]]) -> list[Witness[Any]]:
        return list(dict.fromkeys(seat.witness for seat in self._seats(key, routers)))

    def dissent(self, key: Key) -> str | None:
        return self._dissents.get(key)

    def pose(self, key: Key, inquiry: Inquiry | None, routers: Sequence[Router[Any]]) -> None:
        """Ask this from now on, in place of any other question. None withdraws the question."""
        case = self._cases.get(key)
        if inquiry is None:
            if case and not case.is_audit:
                del self._cases[key]
        elif case and not case.is_audit and case.inquiry.key == inquiry.key:
            case.inquiry = inquiry
        else:
            self._dissents.pop(key, None)
            self._open(key, _Case(inquiry, self._seats(key, routers), is_audit=False))

    def audit(self, key: Key, inquiry: Inquiry, routers: Sequence[Router[Any]]) -> None:
        """Ask once whether a confirmed split is still in effect."""
        seats = [seat for seat in self._seats(key, routers) if not seat.witness.samples_traffic]
        if seats and key not in self._cases:
            self._open(key, _Case(inquiry, seats, is_audit=True))

    def forget(self, key: Key) -> None:
        self._cases.pop(key, None)
        self._dissents.pop(key, None)

    def _seats(self, key: Key, routers: Sequence[Router[Any]]) -> list[_Seat]:
        name = f"{key.namespace}/{key.name}"
        witnesses = [
            each
            for each in self._witnesses
            if any(fnmatchcase(name, pattern) for pattern in each.settings.rollouts)
        ]
        if routers:
            return [_Seat(w, router) for router in routers for w in witnesses if w.applies(router)]
        return [_Seat(witness, None) for witness in witnesses if witness.sees_services]

    def _testimony(self, key: Key) -> Testimony | None:
        case = self._cases.get(key)
        if case is None or case.is_audit:
            return None
        if since := case.agreed_since:
            return Testimony(case.inquiry.key, since, case.proof)
        return Testimony(case.inquiry.key, objection=case.objection) if case.objection else None

    def _open(self, key: Key, case: _Case) -> None:
        self._cases[key] = case
        for seat in case.seats:
            self._pools[id(seat.witness)].run(partial(self._poll, key, case, seat))

    def _poll(self, key: Key, case: _Case, seat: _Seat) -> float | None:
        if self._cases.get(key) is not case:
            return None
        agreed = case.agreed_since
        self._hear(key, case, seat)
        now = datetime.now(UTC)
        age = (now - case.opened_at).total_seconds()
        if case.is_audit:
            self._judge_audit(key, case, overdue=age > self._settle_seconds)
        elif case.agreed_since != agreed or self._objection_changed(case):
            self._wake(key)
        if since := case.agreed_since:
            # Only a recurring split has to hold, and only for the settle time.
            held = (now - since).total_seconds()
            return None if held > self._settle_seconds else max(seat.witness.interval, 0.25)
        crowd = self._pools[id(seat.witness)].backlog
        pace = max(age / _SLOWDOWN, crowd / _QUESTIONS_A_SECOND, 0.5 * case.is_audit)
        return max(seat.witness.interval, min(pace, _SLOWEST_POLL))

    def _hear(self, key: Key, case: _Case, seat: _Seat) -> None:
        try:
            seat.proof = self._ask(key, case, seat)
        except Exception as error:
            explained = isinstance(error, NotConfirmed | Unroutable)
            reason = str(error) if explained else f"{type(error).__name__}: {error}"
            seat.agreed_since, seat.objection = None, f"{seat.witness.type}: {reason}"[:500]
        else:
            seat.agreed_since, seat.objection = seat.agreed_since or datetime.now(UTC), ""

    def _ask(self, key: Key, case: _Case, seat: _Seat) -> Proof:
        inquiry, witness, objects = case.inquiry, seat.witness, Workspace(self._objects)
        if seat.router is None:
            serves = [
                witness.confirm_service(
                    objects.read(SERVICE.key(key.namespace, name)),
                    expected,
                    objects,
                    case.opened_at,
                )
                for name, expected in inquiry.endpoints.items()
            ]
            return witness.proof if any(serves) else Proof.ENDPOINTS
        fellows = (each.witness for each in case.seats if each.router is seat.router)
        question = Question(
            router=seat.router,
            split=inquiry.split,
            earlier=inquiry.earlier,
            written_at=case.opened_at,
            endpoints=inquiry.endpoints,
            objects=objects,
            corroborated=any(each.proof == Proof.PROGRAMMED for each in fellows),
        )
        witness.confirm(question)
        return witness.proof

    def _objection_changed(self, case: _Case) -> bool:
        objection = next((seat.objection for seat in case.seats if seat.objection), "")
        if objection in ("", case.objection):
            return False
        is_early = datetime.now(UTC) - case.opened_at < PATIENCE
        if is_early or time.monotonic() - case.objected_at < _OBJECTION_SECONDS:
            return False
        case.objection, case.objected_at = objection, time.monotonic()
        return True

    def _judge_audit(self, key: Key, case: _Case, overdue: bool) -> None:
        objection = next((seat.objection for seat in case.seats if seat.objection), None)
        if self._cases.get(key) is not case or not (case.agreed_since or (overdue and objection)):
            return
        self._cases.pop(key, None)
        if objection != self._dissents.get(key):
            self._dissents[key] = objection
            self._wake(key)


def _best(proofs: Iterable[Proof]) -> Proof:
    return max(proofs, key=lambda proof: proof.strength)


def _lack(router: Router[Any], seats: Sequence[_Seat], least: str | None) -> str | None:
    proofs = [seat.witness.proof for seat in seats if seat.router is router]
    if not proofs:
        return (
            f"No witness can confirm the {router.type} router; add one under `witnesses` in the "
            "settings, or set trafficRouting.confirm to none"
        )
    if least and _best(proofs).strength < Proof(least).strength:
        return (
            f"trafficRouting.confirm asks for {least}, but the {router.type} router's witnesses "
            f"give only {_best(proofs)}; add a stronger one under `witnesses` in the settings"
        )
    return None
