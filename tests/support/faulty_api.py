"""An HTTP proxy between a daemon and the API server, which can spoil writes and watches."""

import asyncio
import json
import ssl
from contextlib import suppress
from typing import NamedTuple

import aiohttp
from aiohttp import web
from yarl import URL

from daemon.sandbox.cluster.users import User
from daemon.sandbox.traffic import background

_FORWARDED = ("Accept", "Authorization", "Content-Type")
_RETURNED = ("Content-Type", "Retry-After")
# Renewals never end and Events may be lost, so neither is a step of a release.
_UNCOUNTED = ("leases", "events")
_EXPIRED = {"type": "ERROR", "object": {"code": 410, "message": "too old resource version"}}


class Write(NamedTuple):
    method: str
    resource: str


class Fault(NamedTuple):
    """A delay, and then a refusal, a cut connection (status 0) or, by default, the real answer."""

    status: int | None = None
    retry_after: str | None = None
    delay: float = 0


def refuse_wide_lists(request):
    """As a fault, it keeps a cache of the whole cluster from filling."""
    is_wide = "limit" in request.query and "/namespaces/" not in request.path
    return Fault(503) if is_wide else None


class FaultyApi:
    """A context manager. Give the daemon `user`, which is the given user through the proxy."""

    def __init__(self, user):
        # Those that the server accepted. They pass one at a time.
        self.writes = []
        # If set, it is called after each write, and the reply is lost.
        self.spoil = None
        self.spoiled = 0
        # While set, no watch delivers anything.
        self.deaf = False
        # If set, it is given each request, and may return a Fault to meet it with.
        self.fault = lambda request: None
        # For a request that brings none of its own.
        self.authorization = None
        self._direct = user
        self._writing = asyncio.Lock()
        self._watches = set()
        self._stalled = set()
        self._handlers = set()

    def __enter__(self):
        config = json.loads(self._direct.kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        self._server = cluster["server"]
        port = background.run(self._start(cluster.pop("certificate-authority")))
        cluster["server"] = f"http://127.0.0.1:{port}"
        kubeconfig = self._direct.kubeconfig.with_name(f"kubeconfig-{port}")
        kubeconfig.write_text(json.dumps(config))
        self.user = User(kubeconfig, self._direct.audit)
        return self

    def __exit__(self, *_):
        background.run(self._stop())

    def stall_watches(self):
        """The open watches stay open, and never deliver again. New ones work."""
        self._stalled |= self._watches.copy()

    def expire_watches(self):
        """End the open watches as the server does when it has compacted their history."""
        background.run(self._expire())

    async def _start(self, authority):
        trust = ssl.create_default_context(cafile=authority)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trust, limit=0), timeout=aiohttp.ClientTimeout()
        )
        server = web.Server(self._handle, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return self._runner.addresses[0][1]

    async def _stop(self):
        self.spoil = None
        for handler in self._handlers.copy():
            handler.cancel()
        await self._session.close()
        await self._runner.cleanup()

    async def _expire(self):
        for watch in self._watches.copy():
            self._stalled.add(watch)
            with suppress(ConnectionError):
                await watch.write_eof(json.dumps(_EXPIRED).encode() + b"\n")

    async def _handle(self, request):
        self._handlers.add(handler := asyncio.current_task())
        handler.add_done_callback(self._handlers.discard)
        with suppress(aiohttp.ClientError, ConnectionError):
            if fault := self.fault(request):
                await asyncio.sleep(fault.delay)
                if fault.status == 0:
                    raise ConnectionError("it is cut")
                if fault.status:
                    headers = {"Retry-After": fault.retry_after} if fault.retry_after else {}
                    status = {"kind": "Status", "code": fault.status, "message": "out of order"}
                    return web.json_response(status, status=fault.status, headers=headers)
            if request.query.get("watch"):
                return await self._watch(request)
            only_asks = request.method == "GET" or "dryRun" in request.query
            if only_asks or _resource(request) in _UNCOUNTED:
                return await self._relay(request)
            return await self._write(request)
        if request.transport:
            request.transport.abort()
        return web.Response()

    async def _write(self, request):
        spoiled = self.spoiled
        async with self._writing:
            if spoiled != self.spoiled:
                raise ConnectionError("it was in flight when the fault struck")
            reply = await self._relay(request)
            if reply.status < 300:
                self.writes.append(Write(request.method, _resource(request)))
                if spoil := self.spoil:
                    await asyncio.to_thread(spoil)
                    self.spoiled += 1
                    raise ConnectionError("the reply is lost")
            return reply

    async def _watch(self, request):
        async with await self._send(request) as upstream:
            watch = web.StreamResponse(status=upstream.status)
            await watch.prepare(request)
            self._watches.add(watch)
            try:
                async for data in upstream.content.iter_any():
                    if self.deaf:
                        self._stalled.add(watch)
                    if watch not in self._stalled:
                        await watch.write(data)
            finally:
                self._watches.discard(watch)
            return watch

    async def _relay(self, request):
        async with await self._send(request) as upstream:
            body = await upstream.read()
        kept = {name: upstream.headers[name] for name in _RETURNED if name in upstream.headers}
        return web.Response(status=upstream.status, body=body, headers=kept)

    async def _send(self, request):
        headers = {"Authorization": self.authorization} if self.authorization else {}
        headers |= {name: request.headers[name] for name in _FORWARDED if name in request.headers}
        return await self._session.request(
            request.method,
            URL(self._server + request.raw_path, encoded=True),
            headers=headers,
            data=await request.read() or None,
        )


def _resource(request):
    parts = request.path.split("/")
    return parts[parts.index("namespaces") + 2] if "namespaces" in parts[:-2] else parts[4]


def faulty_api(team, *, admin=False):
    """From now on, the team's daemons reach the cluster through the proxy that this returns."""
    user = team.sandbox.user(namespace=team.namespace) if admin else team.account()
    api = team.cleanup.enter_context(FaultyApi(user))
    team.user = api.user
    return api
