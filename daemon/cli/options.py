"""The options that commands share with kubectl, and how their failures end."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

if TYPE_CHECKING:
    from daemon.cluster.client import Client

Kubeconfig = Annotated[str | None, typer.Option(metavar="FILE", help="In place of KUBECONFIG.")]
Context = Annotated[str | None, typer.Option(metavar="NAME", help="The kubeconfig context.")]


def fail(message: object) -> NoReturn:
    typer.echo(f"error: {message}", err=True)
    raise typer.Exit(1)


@contextmanager
def cluster(kubeconfig: str | None, context: str | None) -> Iterator["Client"]:
    """A client. Whatever the cluster refuses ends the command with status 1."""
    from daemon.cluster.client import ApiError, Client
    from daemon.cluster.credentials import NoCluster

    try:
        yield Client.connect(kubeconfig, context)
    except (ApiError, NoCluster) as error:
        fail(error)
