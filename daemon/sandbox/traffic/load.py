"""Requests through a router, and a count of who answered them."""

import asyncio
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import aiohttp

from daemon.sandbox.node.proxy import POD_HEADER, REVISION_HEADER, VERSION_HEADER
from daemon.sandbox.traffic import background

_MOST_IN_FLIGHT = 64
_SAMPLERS = 8
_TIMEOUT_SECONDS = 10
_REMEMBERED = 10_000


class Answer(NamedTuple):
    """A failure is any status from 400 up, or no answer. Only a pod's answer has a version."""

    failure: str = ""
    version: str = ""
    revision: str = ""
    pod: str = ""


class Served:
    """Counts of answers. A pod's own 500 counts both as a failure and toward its version."""

    def __init__(self, answers: Iterable[Answer] = ()) -> None:
        self.sent = 0
        self.failures: Counter[str] = Counter()
        self.versions: Counter[str] = Counter()
        self.revisions: Counter[str] = Counter()
        self.pods: Counter[str] = Counter()
        for answer in answers:
            self.add(answer)

    def add(self, answer: Answer) -> None:
        self.sent += 1
        counters = (self.failures, self.versions, self.revisions, self.pods)
        for counter, value in zip(counters, answer, strict=True):
            if value:
                counter[value] += 1

    @property
    def failed(self) -> int:
        return sum(self.failures.copy().values())

    def share(self, version: str) -> float:
        """The percentage of all requests that a version answered."""
        return 100 * self.versions[version] / self.sent if self.sent else 0.0

    def __repr__(self) -> str:
        return f"Served({self.sent}, versions={dict(self.versions)}, failed={dict(self.failures)})"


class Load:
    """A context manager that sends `rate` requests a second. `sample` also works outside it."""

    def __init__(
        self, url: str, host: str = "", *, rate: float = 50, headers: Mapping[str, str] = {}
    ) -> None:
        self.total = Served()
        self._url = url
        self._headers = {**headers, "Host": host} if host else dict(headers)
        self._rate = rate
        self._latest: deque[Answer] = deque(maxlen=_REMEMBERED)
        self._running = False
        # Routers split by taking turns, so a sample is exact only if nothing else takes one.
        self._turn = asyncio.Lock()
        self._in_flight: set[asyncio.Task[Answer]] = set()

    def __enter__(self) -> Self:
        self._running = True
        self._sending = background.start(self._send_steadily())
        return self

    def __exit__(self, *_: object) -> None:
        self._running = False
        self._sending.result()

    def sample(self, requests: int = 100) -> Served:
        """Send that many more requests now, in place of the steady ones. They count in `total`."""
        return background.run(self._sample(requests))

    def recent(self, requests: int = 100) -> Served:
        return Served(list(self._latest.copy())[-requests:])

    async def _send_steadily(self) -> None:
        clock = asyncio.get_running_loop().time
        due = clock()
        async with self._session() as session:
            while self._running:
                async with self._turn:
                    if len(self._in_flight) < _MOST_IN_FLIGHT:
                        request = asyncio.create_task(self._send(session))
                        self._in_flight.add(request)
                        request.add_done_callback(self._in_flight.discard)
                # After a stall, carry on at the rate instead of catching up in a burst.
                due = max(due + 1 / self._rate, clock())
                await asyncio.sleep(due - clock())
            await asyncio.gather(*self._in_flight)

    async def _sample(self, requests: int) -> Served:
        served, tickets = Served(), iter(range(requests))

        async def send_some(session: aiohttp.ClientSession) -> None:
            for _ in tickets:
                served.add(await self._send(session))

        async with self._turn, self._session() as session:
            await asyncio.gather(*self._in_flight)
            await asyncio.gather(*(send_some(session) for _ in range(_SAMPLERS)))
        return served

    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            headers=self._headers,
            timeout=aiohttp.ClientTimeout(_TIMEOUT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def _send(self, session: aiohttp.ClientSession) -> Answer:
        try:
            async with session.get(self._url, allow_redirects=False) as reply:
                await reply.read()
            answer = Answer(
                failure="" if reply.ok else f"HTTP {reply.status}",
                version=reply.headers.get(VERSION_HEADER, ""),
                revision=reply.headers.get(REVISION_HEADER, ""),
                pod=reply.headers.get(POD_HEADER, ""),
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            answer = Answer(failure=type(error).__name__)
        self.total.add(answer)
        self._latest.append(answer)
        return answer
