"""The base of every typed document: manifests, settings and stored state."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, WithJsonSchema
from pydantic.alias_generators import to_camel

from plans.objects import Obj


class Model(BaseModel):
    """Immutable, camelCase on the wire, and intolerant of keys that it does not know."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        extra="forbid",
        frozen=True,
        defer_build=True,
    )

    def to_obj(self) -> Obj:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_TERM = rf"([0-9]+\.?[0-9]*|\.[0-9]+)({'|'.join(_UNITS)})"
_LONGEST = 10 * 365 * 86400


def parse_duration(value: Any) -> float:
    """Seconds, from a number, a string of digits or a Go duration such as `1h30m`."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        seconds = value
    elif isinstance(value, str) and re.fullmatch("[0-9]+", value):
        seconds = int(value)
    elif isinstance(value, str) and len(value) < 64 and re.fullmatch(f"(?:{_TERM})+", value):
        seconds = sum(float(count) * _UNITS[unit] for count, unit in re.findall(_TERM, value))
    else:
        raise ValueError(f"{value!r} is not a duration; write it like 30s, 5m or 1h30m")
    if not 0 <= seconds <= _LONGEST:
        raise ValueError(f"a duration must be between 0 and ten years, not {value!r}")
    return float(seconds)


Duration = Annotated[
    float, BeforeValidator(parse_duration), WithJsonSchema({"type": ["string", "number"]})
]
