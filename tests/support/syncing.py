"""What tests of sources have in common."""

import os
import re
import shutil
from contextlib import contextmanager

import urllib3

from daemon.cluster.leases import LEASE
from plans.objects import CONFIG_MAP, dig
from tests.support.waiting import eventually


class SlowGit:
    """A `git` for the daemon's PATH. It can be held just after it has listed the remote's refs."""

    def __init__(self, folder):
        self.env = {"PATH": f"{folder}:{os.environ['PATH']}"}
        self._hold, self._held = folder / "hold", folder / "held"
        (folder / "git").write_text(
            f'#!/bin/sh\n"{shutil.which("git")}" "$@" || exit\n[ "$2" = ls-remote ] || exit 0\n'
            f'while [ -e "{self._hold}" ]; do touch "{self._held}"; sleep 0.05; done\n'
        )
        (folder / "git").chmod(0o755)

    def hold(self, start_sync):
        self._held.unlink(missing_ok=True)
        self._hold.touch()
        start_sync()
        eventually(self._held.exists)

    def release(self):
        self._hold.unlink()


def config(name, namespace=None, /, **data):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def data_of(team, name):
    return dig(team.get(CONFIG_MAP, name), "data")


def tamper(team, name, **data):
    team.client.patch(CONFIG_MAP.key(team.namespace, name), {"data": data})


def holder(team, source="apps"):
    return dig(team.get(LEASE, f"weighbridge-source-{source}"), "spec", "holderIdentity")


def served_by(daemon):
    """The sources that its log says it serves now."""
    lines = re.findall(r"\] (no longer )?serving +source=(\S+)", daemon.log.read_text())
    return {source for source, lost in {source: lost for lost, source in lines}.items() if not lost}


def wait_until_running(daemon):
    eventually(lambda: "] running " in daemon.log.read_text(), timeout=60)


def request(daemon, method, path, **options):
    address = re.findall(r"address=(\S+)", daemon.log.read_text())[-1]
    return urllib3.request(method, f"http://{address}{path}", timeout=30, **options)


@contextmanager
def git_away(repository):
    away = repository.path.rename(repository.path.with_suffix(".away"))
    try:
        yield
    finally:
        away.rename(repository.path)
