"""One stream of log lines: the daemon's, its libraries', warnings and uncaught exceptions."""

import logging
import re
import sys
import threading

import structlog
from structlog.typing import EventDict, WrappedLogger

# A user and password, a path or a query: each is where some service keeps its token.
_URL = re.compile(r"\b([a-z][a-z0-9+.-]{0,20}://)(?:[^\s/]*@)?([^\s/?#'\"]*)[^\s'\"]*", re.I)
_BEARER = re.compile(r"\b(Bearer|Basic) [\w.~+/=-]{12,}")
# They log addresses and replies in full. Their failures are logged by the code that calls them.
_SILENCED = ("apprise", "urllib3")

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
            processors.format_exc_info,
            _censor_traceback,
            processors.JSONRenderer() if as_json else plain,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(
            logging.DEBUG if verbose else logging.INFO
        ),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Below warnings, libraries log whole requests, so `verbose` does not reach them.
    logging.basicConfig(level=logging.WARNING, handlers=[_Libraries()], force=True)
    logging.captureWarnings(True)
    for name in _SILENCED:
        logging.getLogger(name).addHandler(logging.NullHandler())
        logging.getLogger(name).propagate = False
    sys.excepthook = _uncaught
    threading.excepthook = lambda args: _uncaught(*args[:3])


class _Libraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        write = log.error if record.levelno >= logging.ERROR else log.warning
        write(_censored(record.getMessage()), logger=record.name, exc_info=record.exc_info)


def _uncaught(_: type[BaseException], error: BaseException | None, __: object) -> None:
    log.critical("an exception was not handled", exc_info=error)


def _censor_traceback(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    if "exception" in event:
        event["exception"] = _censored(event["exception"])
    return event


def _censored(message: str) -> str:
    return _BEARER.sub(r"\1 ***", _URL.sub(r"\1\2", message))
