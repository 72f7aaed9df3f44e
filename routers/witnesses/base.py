"""What a witness is: something that can tell whether a split is in effect."""

import builtins
import socket
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from plans.model import Model
from plans.objects import Key, Kind, Obj
from plans.traffic import Endpoints, Proof, Split
from plans.workspace import Workspace
from routers.base import Router, Subject


class NotConfirmed(Exception):
    """The witness does not show the split. The message says what it shows instead.

    The message goes into status, so it must not vary while the situation stays the same.
    """


@dataclass(frozen=True)
class Question:
    """Is this split, which the objects already carry, in effect on this router?"""

    router: Router[Any]
    split: Split
    # The splits that the router may still hold instead, oldest first. Empty on a first deploy.
    earlier: tuple[Split, ...]
    written_at: datetime
    # By backend name.
    endpoints: Mapping[str, Endpoints]
    # Live objects, for reading only. They are at least as new as the write.
    objects: Workspace
    # Another witness must also agree, and it reads what the proxy is programmed with.
    corroborated: bool = False

    @property
    def subject(self) -> Subject:
        return self.router.subject

    @property
    def diverts(self) -> bool:
        """Whether any request is to leave the stable revision. Only then may a rival route block.

        An abort must not wait for one, nor a first deploy for the old route that it replaces.
        """
        weights = self.split.weights
        if self.split.routes or self.split.total not in weights.values():
            return True
        if "stable" in weights:
            return not weights["stable"]
        # Either of ping and pong may be stable, but not one that was idle.
        busy = max(weights, key=weights.__getitem__)
        return any(not each.weights.get(busy) for each in self.earlier[:1])

    @property
    def returns(self) -> bool:
        """Whether it leaves all requests on a stable revision that has served already."""
        return bool(self.earlier) and not self.diverts

    def written(self) -> Workspace:
        """The objects as the split needs them, even if someone has edited them since."""
        copies = Workspace(_View(self.objects))
        self.router.write(self.split, copies)
        return copies


@dataclass(frozen=True)
class _View:
    workspace: Workspace

    def get(self, key: Key) -> Obj | None:
        return self.workspace.find(key)

    def all(self, kind: Kind, namespace: str) -> list[Obj]:
        return [self.workspace.read(key) for key in self.workspace.select(kind, namespace, {})]

    def api_version(self, kind: Kind) -> str:
        return self.workspace.api_version(kind)


class Clients(Protocol):
    """What the daemon lends to witnesses. Every call is thread-safe and has a timeout."""

    def ready_pods(self, namespace: str, selector: str) -> list[Obj]:
        """The ready pods that match a label selector in kubectl's syntax."""

    def port_forward(self, pod: Obj, port: int) -> socket.socket:
        """A connection to a port on the pod's own loopback."""

    def secret(self, namespace: str, name: str, key: str) -> str: ...

    def aws(self, service: str, region: str | None = None) -> Any:
        """A boto3 client."""


class WitnessSettings(Model):
    type: str
    # Limits the witness to some Rollouts, as `namespace/name` patterns such as `shop/*`.
    rollouts: tuple[str, ...] = ("*",)


SettingsT = TypeVar("SettingsT", bound=WitnessSettings)


class Witness(ABC, Generic[SettingsT]):
    """One instance serves every Rollout, from several threads at once."""

    type: ClassVar[str]
    settings_model: ClassVar[builtins.type[WitnessSettings]]
    proof: ClassVar[Proof]
    # Runs with its default settings when the settings file does not mention it.
    automatic: ClassVar[bool] = False
    # Judges by requests, which it sends or counts. Such a witness is not asked at rest.
    samples_traffic: ClassVar[bool] = False
    # Seconds to wait before asking again.
    interval: float = 0.05

    def __init__(self, settings: SettingsT, clients: Clients) -> None:
        self.settings = settings
        self.clients = clients

    @abstractmethod
    def applies(self, router: Router[Any]) -> bool:
        """Whether this witness can speak for the router. No I/O."""

    @abstractmethod
    def confirm(self, question: Question) -> None:
        """Return if the whole split is in effect. Any exception means that it is not confirmed."""

    def identify(self, question: Question) -> Mapping[str, str]:
        """After `confirm`: what the router calls its parts, for the arguments of analyses."""
        return {}

    def ping(self) -> int | None:
        """For `doctor`: how many replicas answer, or NotConfirmed. None if it cannot tell."""
        return None

    @property
    def sees_services(self) -> bool:
        """Whether `confirm_service` is to be asked."""
        return type(self).confirm_service is not Witness.confirm_service

    def confirm_service(
        self, service: Obj, endpoints: Endpoints, objects: Workspace, written_at: datetime, /
    ) -> bool:
        """For a release without a router: whether the proxy holds these endpoints.

        False if it does not serve the Service at all; NotConfirmed if it holds others.
        """
        return False
