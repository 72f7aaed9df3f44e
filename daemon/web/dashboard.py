"""The dashboard's files, and the data that they show. Any replica can give it."""

import threading
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from http import HTTPStatus
from importlib.resources import files

from daemon.commands import rollouts, view
from daemon.commands.sources import summarise as summarise_source
from daemon.manager import Manager
from daemon.web.listing import Listing, is_ours
from daemon.web.messages import Refusal, Request, Response, Route, json, text
from daemon.web.users import Readers
from plans.objects import POD, REPLICA_SET, ROLLOUT_STATE, SOURCE_STATE, Key, Obj, dig
from plans.pods.images import images_of
from plans.state.rollout import Status
from plans.state.source import GONE
from plans.sync.desired import owner_of

ROLLOUT_PATH = "/api/rollouts/([a-z0-9][a-z0-9-]{0,62})/([a-z0-9][a-z0-9.-]{0,252})"
UNKNOWN = text(HTTPStatus.NOT_FOUND, "there is no such Rollout")

_TYPES = {
    "html": "text/html; charset=utf-8",
    "css": "text/css; charset=utf-8",
    "js": "text/javascript; charset=utf-8",
    "svg": "image/svg+xml",
}
_SOURCE_FIELDS = ("phase", "message", "url", "commit", "subject", "author", "errors", "warnings")
_FRESH_SECONDS = 0.5
_PATIENCE_SECONDS = 5.0


class Dashboard:
    def __init__(self, manager: Manager) -> None:
        self._manager = manager
        self._readers = Readers(manager.client)
        self._listing = Listing(manager)
        self._asking = threading.Lock()
        self._answers: dict[str, tuple[float, Obj | None]] = {}
        self.routes = [
            Route("GET", "/", lambda request: _file(request, "index", "html")),
            Route("GET", r"/static/([a-z]+)\.(css|js|svg)", _file),
            Route("GET", "/api/overview", self._overview),
            Route("GET", ROLLOUT_PATH, self._rollout),
        ]

    def _overview(self, request: Request) -> Response:
        sources = SOURCE_STATE.key(self._manager.namespace, "")
        may_see_sources = self._readable(request, {sources})
        everything = self._shared(request, self._everything) or {}
        rows = everything["rollouts"]
        shown = self._readable(request, {ROLLOUT_STATE.key(namespace, "") for namespace in rows})
        return json(
            {
                "sources": everything["sources"] if may_see_sources else [],
                "rollouts": [row for each in sorted(shown) for row in rows[each.namespace]],
                "hasActions": self._manager.settings.dashboard.actions,
            }
        )

    def _rollout(self, request: Request, namespace: str, name: str) -> Response:
        key = ROLLOUT_STATE.key(namespace, name)
        parts = {
            "revisions": {REPLICA_SET.key(namespace, ""), POD.key(namespace, "")},
            "sourceNotices": {SOURCE_STATE.key(self._manager.namespace, "")},
        }
        readable = self._readable(request, {key}.union(*parts.values()))
        detail = self._shared(request, lambda: self._detail(key)) if key in readable else None
        if detail is None:
            return UNKNOWN
        return json(
            detail | {field: [] for field, needed in parts.items() if not needed <= readable}
        )

    def _readable(self, request: Request, keys: set[Key]) -> set[Key]:
        needs_login = self._manager.settings.dashboard.login
        return self._readers.readable(request, keys) if needs_login else keys

    def _shared(self, request: Request, ask: Callable[[], Obj | None]) -> Obj | None:
        """However many people watch, the API server gets one of their questions at a time."""
        # Viewers who queued behind a hung API server would take the connections that probes need.
        if not self._asking.acquire(timeout=_PATIENCE_SECONDS):
            raise Refusal(text(HTTPStatus.SERVICE_UNAVAILABLE, "the API server is slow to answer"))
        try:
            now = time.monotonic()
            self._answers = {path: kept for path, kept in self._answers.items() if kept[0] > now}
            if request.path not in self._answers:
                answer = ask()
                # What is slow to find out is kept for longer.
                seconds = max(_FRESH_SECONDS, 5 * (time.monotonic() - now))
                self._answers[request.path] = time.monotonic() + min(seconds, 10), answer
            return self._answers[request.path][1]
        finally:
            self._asking.release()

    def _everything(self) -> Obj:
        sources = [self._source(name) for name in self._manager.sources]
        others = map(self._source, sorted(self._manager.leases.abandoned))
        sources += [each for each in others if each["phase"] == GONE]
        return {"sources": sources, "rollouts": self._listing.by_namespace()}

    def _source(self, name: str) -> Obj:
        state = self._manager.client.get(SOURCE_STATE.key(self._manager.namespace, name))
        shown = {field: dig(state, "status", field) for field in _SOURCE_FIELDS}
        summary = summarise_source(state) if state else {}
        lists = {field: summary.get(field, []) for field in ("apps", "freezes", "leftBehind")}
        return shown | lists | {"name": name, "phase": shown["phase"] or "Pending"}

    def _detail(self, key: Key) -> Obj | None:
        manager = self._manager
        reachable = any(not each.scope.namespace_refusal(key) for each in manager.sources.values())
        state = manager.client.get(key) if reachable else None
        if state is None or not is_ours(manager, state):
            return None
        described, status = (
            view.describe(state, rollouts.with_pods(manager.client, key)),
            Status.of(state),
        )
        stored = dig(state, "status", "manifest", default={})
        template = stored.get("template") or dig(stored, "rollout", "spec", "template", default={})
        return described | {
            "subject": status.subject,
            "author": status.author,
            "stage": status.release and status.release.stage,
            "isHeld": bool(status.release and status.release.held),
            "committedImages": images_of(template),
            "sourceNotices": list(_notices(self._source(owner_of(state) or ""), key)),
            "actions": described["actions"] if manager.settings.dashboard.actions else [],
            "now": datetime.now(UTC),
        }


def _notices(source: Obj, key: Key) -> Iterator[str]:
    """Why a Rollout may not be what Git has, however healthy it is."""
    if source["phase"] in ("Failed", "Suspended", GONE):
        yield f"Source {source['name']} is {source['phase']}: {source['message']}"
    if str(key) in source["leftBehind"]:
        yield "It has left Git, and still runs"


def _file(_: Request, name: str, extension: str) -> Response:
    file = files("daemon.web") / "static" / f"{name}.{extension}"
    if not file.is_file():
        return text(HTTPStatus.NOT_FOUND, "there is no such file")
    return Response(HTTPStatus.OK, file.read_bytes(), _TYPES[extension])
