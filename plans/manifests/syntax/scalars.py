"""The types of scalars, by the rules of sigs.k8s.io/yaml, which are neither YAML 1.1 nor 1.2."""

import base64
import math
import re
from typing import Any

_TAG = "tag:yaml.org,2002:"
_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in {True: "y yes true on", False: "n no false off", None: "null ~ "}.items()
    for word in words.split(" ")
    for spelling in (word, word.capitalize(), word.upper())
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_OCTAL = re.compile(r"[-+]?0[0-7]{1,30}")
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,20}|0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_TAGGED_TYPES = {"bool": (bool,), "int": (int,), "float": (int, float), "null": (type(None),)}


def plain(text: str) -> Any:
    """An unquoted scalar. Dates and times such as 12:30 stay text."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"JSON has no number {text}; put it in quotes")
    digits = text if text[0] == "." else text.replace("_", "")
    base = 8 if _OCTAL.fullmatch(digits) else 0
    if (base or _INTEGER.fullmatch(digits)) and -(2**63) <= int(digits, base) < 2**64:
        return int(digits, base)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        # On its way through JSON, 1.0 becomes 1.
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


def tagged(tag: str, text: str) -> Any:
    """A scalar with an explicit tag. One that kubectl does not know leaves it text."""
    name = tag.removeprefix(_TAG)
    if name == "binary":
        return base64.b64decode(text).decode(errors="replace")
    if name not in _TAGGED_TYPES:
        return text
    value = plain(text)
    if type(value) not in _TAGGED_TYPES[name]:
        raise ValueError(f"{text!r} is not a !!{name}")
    return value


def as_key(value: Any) -> str:
    """JSON's keys are strings, so `80:` becomes "80" and `on:` becomes "true"."""
    if isinstance(value, dict):
        raise ValueError("a mapping cannot be a key; put a value that starts with {{ in quotes")
    if value is None or isinstance(value, list):
        raise ValueError("a key must be a string or a number")
    return str(value).lower() if isinstance(value, bool) else str(value)
