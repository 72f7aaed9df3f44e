"""How a pod behaves. It is read from the pod itself, so a commit can choose it."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat

from plans.objects import Obj

_UNPULLABLE = "missing"


class Behaviour(BaseModel):
    """Each field is set by a container's variable: `SANDBOX_ERROR_RATE` for `error_rate`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", alias_generator=lambda name: f"SANDBOX_{name.upper()}"
    )

    start_seconds: NonNegativeFloat = 0
    error_rate: float = Field(default=0, ge=0, le=1)
    latency_ms: NonNegativeFloat = 0
    warmup_seconds: NonNegativeFloat = 0
    warmup_latency_ms: NonNegativeFloat = 200
    # As a preStop hook's sleep, it stays ready. With None, it fails its probe while it drains.
    stop_seconds: NonNegativeFloat | None = None
    # For pods that run to completion, as a Job's do.
    run_seconds: NonNegativeFloat = 0
    exit_code: int = 0

    @classmethod
    def of(cls, pod: Obj) -> Self:
        return cls.model_validate(
            {
                variable["name"]: variable.get("value")
                for container in pod["spec"]["containers"]
                for variable in container.get("env", ())
                if variable["name"].startswith("SANDBOX_")
            }
        )

    def latency(self, seconds_running: float) -> float:
        warming_up = seconds_running < self.warmup_seconds
        return (self.warmup_latency_ms if warming_up else self.latency_ms) / 1000


def images_of(pod: Obj) -> list[str]:
    return [container["image"] for container in pod["spec"]["containers"]]


def tag_of(image: str) -> str:
    return image.partition("@")[0].rpartition("/")[2].partition(":")[2] or "latest"


def can_pull(image: str) -> bool:
    return _UNPULLABLE not in tag_of(image)
