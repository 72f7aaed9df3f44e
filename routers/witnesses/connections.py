"""Keeping a connection between requests that follow each other closely."""

import threading
from http.client import HTTPConnection

_IDLE_SECONDS = 1.0


class IdleConnection:
    """A place for one connection, which is closed unless it is soon taken again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: tuple[HTTPConnection, threading.Timer] | None = None

    def take(self) -> HTTPConnection | None:
        with self._lock:
            kept, self._kept = self._kept, None
        if kept:
            kept[1].cancel()
        return kept[0] if kept else None

    def keep(self, connection: HTTPConnection) -> None:
        timer = threading.Timer(_IDLE_SECONDS, self._close)
        timer.daemon = True
        with self._lock:
            if self._kept is None:
                self._kept = connection, timer
                timer.start()
                return
        connection.close()

    def _close(self) -> None:
        if connection := self.take():
            connection.close()
