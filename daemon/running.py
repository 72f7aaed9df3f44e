"""The life of the daemon's process: logs, signals, start and stop."""

import logging
import queue
import signal
import sys
import tempfile
from pathlib import Path

import structlog

from daemon.cluster.client import ApiError, Client
from daemon.controller import Controller
from daemon.settings import Settings

log = structlog.get_logger()


def configure_logs(as_json: bool, verbose: bool) -> None:
    processors = structlog.processors
    plain = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
    )
    structlog.configure(
        processors=[
            processors.add_log_level,
            processors.TimeStamper(fmt="iso", utc=True),
            *([processors.format_exc_info, processors.JSONRenderer()] if as_json else [plain]),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(
            logging.DEBUG if verbose else logging.INFO
        ),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )


def run(settings: Settings, client: Client) -> None:
    """Until SIGTERM or SIGINT. SIGHUP syncs every source."""
    signals: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, _: signals.put(number))
    with tempfile.TemporaryDirectory(prefix="weighbridge-", ignore_cleanup_errors=True) as workdir:
        controller = Controller(settings, client, Path(workdir))
        try:
            controller.start()
            log.info("running", sources=list(controller.sources))
            while signals.get() == signal.SIGHUP:
                _sync_all(controller)
        finally:
            controller.stop()
    log.info("stopped")


def _sync_all(controller: Controller) -> None:
    for name in controller.sources:
        try:
            controller.request_sync(name)
        except ApiError as error:
            log.warning("cannot ask for a sync", source=name, error=str(error))
