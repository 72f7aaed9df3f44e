"""What a router is: a pure function from a split to edits of Kubernetes objects."""

import builtins
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar, Generic, TypeVar

from plans.api.problems import Finding
from plans.model import Model
from plans.objects import Key, Obj
from plans.traffic import HeaderRoute, Matcher, MirrorRoute, Split
from plans.workspace import Workspace


class Feature(StrEnum):
    """What a router can express beyond two weights out of 100. Values read well in errors."""

    HEADER_ROUTES = "setHeaderRoute"
    MIRROR_ROUTES = "setMirrorRoute"
    ANY_TOTAL = "maxTrafficWeight"
    PING_PONG = "pingPong"
    EXTRA_BACKENDS = "more than two backends"


@dataclass(frozen=True)
class Subject:
    """The Rollout that a router works for."""

    namespace: str
    name: str
    # The Service of each backend that the user's routes list: stable and canary, or ping and pong.
    services: dict[str, str | None]
    # Every name under `managedRoutes`, in use or not.
    managed_routes: tuple[str, ...] = ()
    # The stable revision shrinks with its weight.
    dynamic_stable_scale: bool = False
    # The name that the Rollout gives to the canary of its one Ingress.
    canary_ingress: str | None = None


ConfigT = TypeVar("ConfigT", bound=Model)


class Router(ABC, Generic[ConfigT]):
    # The key under `trafficRouting`, or under `trafficRouting.plugins`.
    type: ClassVar[str]
    config_model: ClassVar[builtins.type[Model]]
    features: ClassVar[frozenset[Feature]] = frozenset()
    # Whether the objects' status acknowledges a generation; see `unaccepted`.
    reports_status: ClassVar[bool] = False

    def __init__(self, subject: Subject, config: ConfigT) -> None:
        self.subject = subject
        self.config = config

    @property
    def needs_services(self) -> bool:
        """False for a router that selects each backend's pods by itself."""
        return True

    @abstractmethod
    def names(self) -> list[Key]:
        """The user's objects that the manifest names."""

    @abstractmethod
    def write(self, split: Split, objects: Workspace) -> None:
        """Edit the objects so that they carry the split, or raise Unroutable.

        The result depends on the split alone, not on any split that the objects carry already,
        and writing a split that is in place changes nothing.
        """

    @abstractmethod
    def read(self, objects: Workspace) -> dict[str, int] | None:
        """The weight that the objects give each backend; None if they carry no split.

        This rebuilds lost state. It is never evidence that the split is in effect.
        """

    @abstractmethod
    def release(self, objects: Workspace) -> None:
        """Take out what `write` added, leaving routes that send everything to stable."""

    def claims(self) -> Iterable[str]:
        """What no second Rollout may also write, beyond the Services. Each reads as a noun."""
        return ()

    def refusal(self, route: HeaderRoute | MirrorRoute) -> str | None:
        """Why this router cannot express a route of a kind that it supports, if it cannot."""
        return None

    def findings(self, split: Split, objects: Workspace) -> Iterable[Finding]:
        """What the files show that would keep a split, once written, from taking effect.

        Only checks of files ask this, so unlike `Unroutable` it never stops an abort's write.
        """
        return ()

    def unaccepted(self, split: Split, objects: Workspace) -> str | None:
        """Why the objects' status does not acknowledge their current generation, if it does not.

        The `status` witness asks this of every router that sets `reports_status`.
        """
        return "the router reports no status"

    def unaccepted_return(self, split: Split, objects: Workspace, corroborated: bool) -> str | None:
        """The same on the way back to stable, which a fault elsewhere in the route must not hold.

        If it is `corroborated`, another witness reads the proxy.
        """
        return self.unaccepted(split, objects)


def condition_fault(conditions: Iterable[Obj], type: str, generation: int | None) -> str | None:
    """Why a standard condition is not true of this generation, if it is not."""
    condition = next((each for each in conditions if each.get("type") == type), None)
    if condition is None or condition.get("observedGeneration") != generation:
        return f"has not reported {type} for the latest change"
    if condition.get("status") != "True":
        cause = condition.get("message") or condition.get("reason") or "no reason given"
        return f"reports {type}={condition.get('status')}: {cause}"
    return None


def pattern_of(matcher: Matcher) -> str:
    """A regular expression that means the same whether a proxy searches or matches in full."""
    if matcher.type == "regex":
        return matcher.value
    literal = re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", matcher.value)
    return f"^{literal}$" if matcher.type == "exact" else f"^{literal}.*"
