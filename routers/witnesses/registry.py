"""Turns the `witnesses` of a settings file into witnesses."""

from collections.abc import Iterable
from typing import Any

from plans.objects import Obj
from routers.catalog import Catalog
from routers.witnesses.base import Clients, Witness, WitnessSettings

WITNESSES: Catalog[Witness[Any]] = Catalog(
    "witness", Witness, "routers.witnesses", "weighbridge.witnesses"
)


def settings_model(type: str) -> type[WitnessSettings]:
    """The model of one entry. UnknownType, a ValueError, if there is no such witness."""
    return WITNESSES.find(type).settings_model


def build(settings: Iterable[Obj], clients: Clients) -> list[Witness[Any]]:
    """The configured witnesses, then those that need no configuration and were given none."""
    entries = list(settings)
    configured = {entry["type"] for entry in entries}
    entries += [
        {"type": name}
        for name, witness in WITNESSES.all().items()
        if witness.automatic and name not in configured
    ]
    return [_build_one(entry, clients) for entry in entries]


def _build_one(entry: Obj, clients: Clients) -> Witness[Any]:
    witness = WITNESSES.find(entry["type"])
    return witness(witness.settings_model.model_validate(entry), clients)
