"""Where notifications go."""

from typing import Literal

from pydantic import Field

from daemon.credentials import Credential
from daemon.sources.settings import DnsLabel
from plans.model import Model

Event = Literal["started", "paused", "promoted", "aborted", "stuck", "degraded"]


class Target(Model):
    name: DnsLabel
    """What has been sent is recorded under it."""
    url: Credential
    """An Apprise URL. Most of them hold a token."""
    events: frozenset[Event] = Field(
        frozenset({"started", "paused", "promoted", "aborted", "stuck", "degraded"}), min_length=1
    )
    sources: frozenset[DnsLabel] = frozenset()
    """Only their Rollouts; all when empty."""
    namespaces: frozenset[DnsLabel] = frozenset()
    """Only Rollouts in these; all when empty."""
