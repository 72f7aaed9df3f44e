"""`weighbridge run`: the daemon."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from daemon.cli.options import Context, Kubeconfig, cluster, fail

if TYPE_CHECKING:
    from daemon.settings import Settings


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def run(
    config: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The settings file.")
    ] = None,
    repo: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Follow one repository, with no settings file."),
    ] = None,
    ref: Annotated[str | None, typer.Option(help="A branch, tag or commit of --repo.")] = None,
    path: Annotated[str | None, typer.Option(metavar="DIR", help="A folder of --repo.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Log what would be done, and write nothing.")
    ] = False,
    log_format: LogFormat = LogFormat.TEXT,
    verbose: Annotated[bool, typer.Option("--verbose", "-v")] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Follow Git, and release what it holds."""
    if (config is None) == (repo is None):
        raise typer.BadParameter("give either --config or --repo")
    if config and (ref or path):
        raise typer.BadParameter("--ref and --path go with --repo")
    from daemon import running

    settings = load_settings(config) if config else _for_one_repository(repo, ref, path)
    running.configure_logs(log_format is LogFormat.JSON, verbose)
    with cluster(kubeconfig, context) as client:
        if dry_run:
            from daemon.preview.dry_run import run as preview

            preview(settings, client)
        else:
            running.run(settings, client)


def dns_label(value: str | None) -> str | None:
    """The callback of an option that names a namespace or a source."""
    from plans.manifests.checks.names import DNS_LABEL

    for finding in DNS_LABEL.check(value, ()) if value is not None else ():
        raise typer.BadParameter(finding.message)
    return value


def load_settings(config: Path) -> "Settings":
    from daemon.settings import Settings
    from plans.manifests.problems import Invalid

    try:
        return Settings.load(config)
    except (Invalid, OSError) as error:
        fail(error)


def _for_one_repository(url: str | None, ref: str | None, path: str | None) -> "Settings":
    from pydantic import ValidationError

    from daemon.settings import Settings
    from plans.manifests.problems import findings_from

    source = {"name": "default", "url": url, "ref": ref or "HEAD", "path": path or ""}
    try:
        return Settings.model_validate({"sources": [source]})
    except ValidationError as error:
        raise typer.BadParameter(findings_from(error, Settings)[0].message) from None
