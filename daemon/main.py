"""The life of the daemon's process: signals, start and stop."""

import ctypes
import gc
import platform
import queue
import signal
import tempfile
from pathlib import Path

import structlog

from daemon.cluster.client import Client
from daemon.logs import configure_logs as configure_logs
from daemon.manager import Manager
from daemon.metrics import Metrics
from daemon.notifications.notifier import Notifier
from daemon.reloading import POLL_SECONDS, SettingsFile
from daemon.settings import Settings
from daemon.web import probes
from daemon.web.actions import Actions
from daemon.web.dashboard import Dashboard
from daemon.web.server import CannotListen, Server
from daemon.web.triggers import Triggers
from plans.errors import ApiError

# From glibc's malloc.h.
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8

log = structlog.get_logger()


def run(settings: Settings, client: Client, file: SettingsFile | None = None) -> None:
    """Until SIGTERM or SIGINT. SIGHUP syncs every source."""
    _tune_interpreter()
    signals: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, _: signals.put(number))
    with tempfile.TemporaryDirectory(prefix="weighbridge-", ignore_cleanup_errors=True) as workdir:
        manager = Manager(settings, client, Path(workdir))
        metrics = Metrics(manager)
        notifier = Notifier(manager, metrics.announcements)
        with _server(manager, metrics) as server:
            log.info("listening", address=server.address)
            try:
                manager.start()
                log.info("running", sources=list(manager.sources))
                _serve(manager, signals, file)
            finally:
                notifier.stop()
                manager.stop()
    log.info("stopped")


def _serve(manager: Manager, signals: queue.SimpleQueue[int], file: SettingsFile | None) -> None:
    while True:
        try:
            if signals.get(timeout=POLL_SECONDS if file else None) != signal.SIGHUP:
                return
            _sync_all(manager)
        except queue.Empty:
            assert file
            file.follow(manager)


def _tune_interpreter() -> None:
    # A pass makes thousands of short-lived dicts, and nearly no cycles.
    gc.set_threshold(20_000)
    if platform.libc_ver()[0] == "glibc":
        # By default each thread would keep, for itself, the memory of the largest reply it read.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 256 << 10)


def _server(manager: Manager, metrics: Metrics) -> Server:
    routes = [*probes.routes(manager, metrics.registry), *Triggers(manager).routes]
    if manager.settings.dashboard.enabled:
        routes += [*Dashboard(manager).routes, *Actions(manager).routes]
    try:
        return Server(manager.settings.listen, routes)
    except CannotListen as error:
        log.error(str(error))
        raise SystemExit(1) from None


def _sync_all(manager: Manager) -> None:
    for name in manager.sources:
        try:
            manager.request_sync(name)
        except ApiError as error:
            log.warning("cannot ask for a sync", source=name, error=str(error))
