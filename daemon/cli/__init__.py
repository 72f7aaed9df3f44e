"""The command line. Command modules import what they need when they run, to start quickly."""

import typer

from daemon.cli.run import run
from daemon.cli.validate import validate

app = typer.Typer(
    help="Release Kubernetes workloads from Git, one router-confirmed step at a time.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(run)
app.command()(validate)


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    app()
