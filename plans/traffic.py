"""Splits: where a Rollout's requests go, and what counts as proof that they do."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from plans import labels
from plans.model import Model


class Backend(Model):
    """One destination of a router, the pods behind it, and its weight."""

    # A place in the route, not a version: "stable", "canary", "ping", "pong" or an arm's name.
    name: str
    # None where the router selects pods by itself, as Istio subsets and App Mesh nodes do.
    service: str | None = None
    revision: str
    weight: int
    # `revision` is the id of an experiment, whose arms share this backend.
    pooled: bool = False
    # An experiment's arm, which the user's route does not list.
    extra: bool = False

    @property
    def selector(self) -> dict[str, str]:
        return {labels.EXPERIMENT if self.pooled else labels.REVISION: self.revision}


class Matcher(Model):
    type: Literal["exact", "prefix", "regex"]
    value: str


class HeaderMatch(Model):
    name: str
    matcher: Matcher


class RequestMatch(Model):
    method: Matcher | None = None
    path: Matcher | None = None
    headers: tuple[HeaderMatch, ...] = ()


class HeaderRoute(Model):
    """Requests with these headers all go to one backend."""

    type: Literal["header"] = "header"
    name: str
    backend: str
    headers: tuple[HeaderMatch, ...]


class MirrorRoute(Model):
    """A share of the matching requests is copied to one backend."""

    type: Literal["mirror"] = "mirror"
    name: str
    backend: str
    matches: tuple[RequestMatch, ...]
    percentage: int = 100


class Split(Model):
    """The whole of what a release asks of its routers and Services at one moment."""

    # Stable then canary (or ping then pong), then any arms. Weights add up to `total`.
    backends: tuple[Backend, ...] = ()
    total: int = 100
    # In order of precedence.
    routes: tuple[Annotated[HeaderRoute | MirrorRoute, Field(discriminator="type")], ...] = ()
    # Services that follow a revision but that no router weights, such as a preview.
    pins: tuple[Backend, ...] = ()

    def backend(self, name: str) -> Backend:
        return next(backend for backend in self.backends if backend.name == name)

    @property
    def weights(self) -> dict[str, int]:
        return {backend.name: backend.weight for backend in self.backends}

    def weight_of(self, revision: str) -> int:
        return sum(backend.weight for backend in self.backends if backend.revision == revision)

    def names(self, revision: str | None) -> bool:
        return any(each.revision == revision for each in self.backends + self.pins)

    def __str__(self) -> str:
        return ", ".join(f"{name} {weight}" for name, weight in self.weights.items())


class Proof(StrEnum):
    """How a split is known to be in effect, weakest first."""

    UNCONFIRMED = "unconfirmed"
    ENDPOINTS = "endpoints"
    ACCEPTED = "accepted"
    PROGRAMMED = "programmed"
    SERVED = "served"

    @property
    def strength(self) -> int:
        return list(Proof).index(self)


@dataclass(frozen=True)
class Endpoints:
    """The addresses that a router should hold for one backend."""

    # Addresses of the intended pods that are ready, and how many of them the router needs.
    ready: frozenset[str]
    needed: int
    # Addresses of all the intended pods, ready or not. None allows any.
    allowed: frozenset[str] | None
    # A router that dials the Service leaves the choice of pod to kube-proxy.
    cluster_ips: frozenset[str] = frozenset()
    # Addresses of deleted pods that still run. Where pod counts are the weights, they must be gone.
    terminating: frozenset[str] = frozenset()

    def mismatch(self, seen: Collection[str]) -> str | None:
        """Why a router's addresses (without ports) are not the intended ones, if they are not."""
        addresses = set(seen)
        if addresses and addresses <= self.cluster_ips:
            return None
        if self.allowed is not None and not addresses <= self.allowed:
            return "still has pods of another revision"
        if len(addresses & self.ready) < self.needed:
            return "does not have enough of its ready pods yet"
        if addresses & self.terminating:
            return "still has terminating pods"
        return None
