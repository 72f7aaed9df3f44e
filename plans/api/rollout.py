"""The Rollout, with the field names and defaults of Argo Rollouts.

Rules that span several fields are in `rules`, so that all of their faults are listed together.
"""

from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from plans import labels
from plans.api import limits
from plans.api.analysis import AnalysisBlock, BackgroundAnalysis
from plans.api.annotations import WIRING, Options
from plans.api.experiment import ExperimentStep
from plans.api.fields import (
    Count,
    Flag,
    IntOrPercent,
    Metadata,
    Name,
    OptionalName,
    Percent,
    PodMetadata,
    Positive,
    Timestamp,
    exactly_one,
)
from plans.model import Duration, Model
from plans.objects import ROLLOUT, Key, Kind, Obj, dig


class Pause(Model):
    """Without a duration it lasts until a promote."""

    duration: Duration | None = None


class SetCanaryScale(Model):
    weight: Count | None = None
    replicas: Count | None = None
    match_traffic_weight: Flag = False


class StringMatch(Model):
    exact: OptionalName = None
    prefix: OptionalName = None
    regex: OptionalName = None

    @model_validator(mode="after")
    def _one_matcher(self) -> Self:
        exactly_one(self, "exact", "prefix", "regex")
        return self


class HeaderMatch(Model):
    header_name: Name
    header_value: StringMatch


class SetHeaderRoute(Model):
    """Without `match` it removes the route."""

    name: Name
    match: tuple[HeaderMatch, ...] = ()


class MirrorMatch(Model):
    method: StringMatch | None = None
    path: StringMatch | None = None
    headers: dict[str, StringMatch] = Field(default_factory=dict)


class SetMirrorRoute(Model):
    """Without `match` it removes the route."""

    name: Name
    match: tuple[MirrorMatch, ...] = ()
    percentage: Percent = 100


_EXCLUSIVE_STEPS = (
    ("set_weight", "pause", "analysis", "experiment"),
    ("set_header_route", "set_mirror_route"),
)


class Step(Model):
    set_weight: Count | None = None
    pause: Pause | None = None
    set_canary_scale: SetCanaryScale | None = None
    analysis: AnalysisBlock | None = None
    experiment: ExperimentStep | None = None
    set_header_route: SetHeaderRoute | None = None
    set_mirror_route: SetMirrorRoute | None = None

    @model_validator(mode="before")
    @classmethod
    def _no_plugin(cls, data: Any) -> Any:
        if isinstance(data, dict) and "plugin" in data:
            raise ValueError("step plugins are not supported; an analysis step can run a Job")
        return data

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        # As in Argo Rollouts, a scale and one route may ride along with another kind.
        for group in _EXCLUSIVE_STEPS:
            if any(getattr(self, name) is not None for name in group):
                exactly_one(self, *group, advice="; start each with its own dash")
        if not self.to_obj():
            exactly_one(self, *type(self).model_fields)
        return self


Confirm = Literal["none", "accepted", "programmed", "served"]


class ManagedRoute(Model):
    name: Name


class TrafficRouting(Model):
    """Every key that is not a field here names a router, which validates its own settings."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Obj]

    max_traffic_weight: Positive = 100
    managed_routes: tuple[ManagedRoute, ...] = ()
    confirm: Confirm | None = None
    plugins: dict[str, Obj] = Field(default_factory=dict)

    @property
    def routers(self) -> dict[str, Obj]:
        return {**self.__pydantic_extra__, **self.plugins}


class PreferredAntiAffinity(Model):
    weight: Annotated[int, Field(strict=True, ge=1, le=100)]


class RequiredAntiAffinity(Model):
    pass


class AntiAffinity(Model):
    preferred_during_scheduling_ignored_during_execution: PreferredAntiAffinity | None = None
    required_during_scheduling_ignored_during_execution: RequiredAntiAffinity | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        exactly_one(self, *type(self).model_fields)
        return self


class PingPong(Model):
    ping_service: Name
    pong_service: Name


class ReplicaProgressThreshold(Model):
    type: Literal["Percent", "Pods"]
    value: Count


class _Strategy(Model):
    max_unavailable: IntOrPercent = "25%"
    anti_affinity: AntiAffinity | None = None
    scale_down_delay_seconds: Count | None = None
    scale_down_delay_revision_limit: Count | None = None
    abort_scale_down_delay_seconds: Count | None = None


class CanaryStrategy(_Strategy):
    canary_service: OptionalName = None
    stable_service: OptionalName = None
    ping_pong: PingPong | None = None
    traffic_routing: TrafficRouting | None = None
    steps: tuple[Step, ...] = ()
    step_weight: Positive | None = None
    max_weight: Positive | None = None
    interval: Duration | None = None
    analysis: BackgroundAnalysis | None = None
    max_surge: IntOrPercent = "25%"
    canary_metadata: PodMetadata | None = None
    stable_metadata: PodMetadata | None = None
    dynamic_stable_scale: Flag = False
    min_pods_per_replica_set: Count | None = None
    replica_progress_threshold: ReplicaProgressThreshold | None = None

    @model_validator(mode="after")
    def _few_enough_steps(self) -> Self:
        last = self.max_weight or self.total_weight
        even = 2 * len(range(0, last, self.step_weight)) if self.step_weight else 0
        if max(even, len(self.steps)) > limits.STEPS:
            raise ValueError(f"has more than {limits.STEPS:,} steps")
        return self

    @property
    def total_weight(self) -> int:
        """The weight that stands for all of the traffic."""
        return self.traffic_routing.max_traffic_weight if self.traffic_routing else 100

    @property
    def all_steps(self) -> tuple[Step, ...]:
        """`steps`, or those that `stepWeight`, `maxWeight` and `interval` stand for."""
        if self.step_weight is None:
            return self.steps
        return _even_steps(self.step_weight, self.max_weight or self.total_weight, self.interval)


@lru_cache(maxsize=256)
def _even_steps(increment: int, last: int, interval: float | None) -> tuple[Step, ...]:
    pause = Step(pause=Pause(duration=interval))
    weights = (*range(increment, last, increment), last)
    return tuple(step for weight in weights for step in (Step(set_weight=weight), pause))


class BlueGreenStrategy(_Strategy):
    active_service: Name
    preview_service: OptionalName = None
    preview_replica_count: Count | None = None
    auto_promotion_enabled: Flag = True
    auto_promotion_seconds: Count = 0
    pre_promotion_analysis: AnalysisBlock | None = None
    post_promotion_analysis: AnalysisBlock | None = None
    preview_metadata: PodMetadata | None = None
    active_metadata: PodMetadata | None = None


class Strategy(Model):
    canary: CanaryStrategy | None = None
    blue_green: BlueGreenStrategy | None = None

    @model_validator(mode="before")
    @classmethod
    def _not_both(cls, data: Any) -> Any:
        """Said first, since the faults inside one of the two will not matter."""
        if dig(data, "canary") and dig(data, "blueGreen"):
            raise ValueError("canary and blueGreen cannot be given together")
        return data

    @model_validator(mode="after")
    def _one_strategy(self) -> Self:
        exactly_one(self, "canary", "blue_green")
        return self


class WorkloadRef(Model):
    api_version: Name
    kind: Literal["Deployment", "ReplicaSet", "PodTemplate"]
    name: Name
    scale_down: Literal["never", "onsuccess", "progressively"] = "never"

    def key(self, namespace: str) -> Key:
        return Kind(self.api_version.rpartition("/")[0], self.kind).key(namespace, self.name)


class RollbackWindow(Model):
    revisions: Count = 0


class AnalysisHistory(Model):
    successful_run_history_limit: Count = 5
    unsuccessful_run_history_limit: Count = 5


class RolloutSpec(Model):
    replicas: Count | None = None
    selector: Obj | None = None
    template: Obj | None = None
    workload_ref: WorkloadRef | None = None
    strategy: Strategy
    min_ready_seconds: Count = 0
    revision_history_limit: Count = 10
    rollback_window: RollbackWindow | None = None
    paused: Flag = False
    progress_deadline_seconds: Positive = 600
    progress_deadline_abort: Flag = False
    restart_at: Timestamp | None = None
    analysis: AnalysisHistory = Field(default_factory=AnalysisHistory)
    track_config: Flag = False


class Rollout(Model):
    api_version: Literal["argoproj.io/v1alpha1"] = "argoproj.io/v1alpha1"
    kind: Literal["Rollout"] = "Rollout"
    metadata: Metadata
    spec: RolloutSpec

    @property
    def key(self) -> Key:
        return ROLLOUT.key(self.metadata.namespace, self.metadata.name)

    @property
    def options(self) -> Options:
        return Options.model_validate(self.metadata.annotations)

    def with_strategy_of(self, other: "Rollout") -> "Rollout":
        notes = {k: v for k, v in self.metadata.annotations.items() if k not in WIRING}
        notes |= {k: v for k, v in other.metadata.annotations.items() if k in WIRING}
        metadata = self.metadata.model_copy(update={"annotations": notes})
        spec = self.spec.model_copy(update={"strategy": other.spec.strategy})
        return self.model_copy(update={"metadata": metadata, "spec": spec})

    @property
    def services(self) -> tuple[str, ...]:
        """The Services whose selectors this Rollout moves."""
        return tuple(dict.fromkeys(self.service_fields.values()))

    @property
    def role_labels(self) -> set[str]:
        """Labels that pods have only while they are stable or new."""
        canary, blue_green = self.spec.strategy.canary, self.spec.strategy.blue_green
        roles = [canary.stable_metadata, canary.canary_metadata] if canary else []
        roles += [blue_green.active_metadata, blue_green.preview_metadata] if blue_green else []
        return {label for role in roles if role for label in role.labels}

    @property
    def service_fields(self) -> dict[tuple[str, ...], str]:
        """The same Services, by the field that names each."""
        named: dict[tuple[str, ...], str | None] = {}
        if canary := self.spec.strategy.canary:
            named["canary", "stableService"] = canary.stable_service
            named["canary", "canaryService"] = canary.canary_service
            if canary.ping_pong:
                named["canary", "pingPong", "pingService"] = canary.ping_pong.ping_service
                named["canary", "pingPong", "pongService"] = canary.ping_pong.pong_service
        if blue_green := self.spec.strategy.blue_green:
            named["blueGreen", "activeService"] = blue_green.active_service
            named["blueGreen", "previewService"] = blue_green.preview_service
        fields = {("spec", "strategy", *field): name for field, name in named.items() if name}
        if alias := self.metadata.annotations.get(labels.STABLE_ALIAS):
            fields["metadata", "annotations", labels.STABLE_ALIAS] = alias
        return fields
