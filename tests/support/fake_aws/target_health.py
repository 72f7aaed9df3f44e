"""What moto lacks for the real controller: targets' states, and reordering rules in one step."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from plans.objects import Obj
from tests.support.fake_aws.api import Aws

_FIRST_CHECK_SECONDS = 1.0
_DRAINING_SECONDS = 2


class TargetHealth:
    """A target is `initial` for a while, then as `passes` says, and `draining` once it has left."""

    def __init__(self, aws: Aws, passes: Callable[[str], bool]) -> None:
        self._delay = _FIRST_CHECK_SECONDS
        self._elbv2, self._lock, self._passes = aws.elbv2, aws.lock, passes
        # By target group and target id.
        self._checked_at: dict[tuple[str, str], float] = {}
        self._deregistered_at: dict[tuple[str, str], float] = {}
        self._elbv2.register_targets = self._register
        self._elbv2.deregister_targets = self._deregister
        self._elbv2.describe_target_health = self.describe
        self._elbv2.set_rule_priorities = self._set_priorities

    @contextmanager
    def first_checks_delayed(self) -> Iterator[None]:
        """Targets that are registered within this block stay `initial` until it ends."""
        self._delay = math.inf
        try:
            yield
        finally:
            with self._lock:
                self._delay = _FIRST_CHECK_SECONDS
                self._checked_at = dict.fromkeys(self._checked_at, 0)

    def deregistered_since(self, moment: float) -> set[str]:
        with self._lock:
            return {id for (_, id), at in self._deregistered_at.items() if at > moment}

    def describe(self, arn: str, asked: list[Obj] | None = None) -> list[Any]:
        from moto.elbv2.models import FakeHealthStatus

        [group] = self._elbv2.describe_target_groups(None, [arn], None)
        now = time.monotonic()
        draining = [
            target
            for id, target in group.deregistered_targets.items()
            if now < self._deregistered_at[arn, id] + _DRAINING_SECONDS
        ]
        return [
            FakeHealthStatus(t["Id"], t.get("Port"), t.get("Port"), *self._state(group, t["Id"]))
            for t in asked or [*group.targets.values(), *draining]
        ]

    def _state(self, group: Any, id: str) -> tuple[str, str | None]:
        now = time.monotonic()
        if id not in group.targets:
            if now < self._deregistered_at.get((group.arn, id), 0) + _DRAINING_SECONDS:
                return "draining", "Target.DeregistrationInProgress"
            return "unused", "Target.NotRegistered"
        if not self._elbv2._any_listener_using(group.arn):
            return "unused", "Target.NotInUse"
        if now < self._checked_at[group.arn, id]:
            return "initial", "Elb.InitialHealthChecking"
        if self._passes(id):
            return "healthy", None
        return "unhealthy", "Target.ResponseCodeMismatch"

    def _register(self, arn: str, targets: list[Obj]) -> None:
        [group] = self._elbv2.describe_target_groups(None, [arn], None)
        new = (target["Id"] for target in targets if target["Id"] not in group.targets)
        self._checked_at |= {(arn, id): time.monotonic() + self._delay for id in new}
        group.register(targets)

    def _deregister(self, arn: str, targets: list[Obj]) -> None:
        [group] = self._elbv2.describe_target_groups(None, [arn], None)
        present = [target for target in targets if target["Id"] in group.targets]
        self._deregistered_at |= {(arn, target["Id"]): time.monotonic() for target in present}
        group.deregister(present)

    def _set_priorities(self, priorities: list[Obj]) -> list[Any]:
        rules = [self._elbv2.describe_rules(None, [each["RuleArn"]])[0] for each in priorities]
        for rule, each in zip(rules, priorities, strict=True):
            rule.priority = each["Priority"]
        return rules
