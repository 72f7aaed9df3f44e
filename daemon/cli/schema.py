"""`weighbridge schema`: JSON Schemas for editors."""

from enum import StrEnum

import typer


class Subject(StrEnum):
    SETTINGS = "settings"
    MANIFESTS = "manifests"


def schema(subject: Subject) -> None:
    """Print the JSON Schema of the settings file or of manifests, for an editor."""
    import json

    from daemon.install import schemas

    make = schemas.settings_schema if subject is Subject.SETTINGS else schemas.manifests_schema
    typer.echo(json.dumps(make(), indent=2))
