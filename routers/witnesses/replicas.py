"""Asking every replica of a proxy over HTTP.

    replicas = Replicas(settings, clients, port=8080)
    for replica in replicas.ready():
        reply = replica.get("/api/state", since=question.written_at)
        if ...:
            raise NotConfirmed(f"{replica} still has ...")

Whatever goes wrong on the way is NotConfirmed, in words that stay the same while the fault does.
"""

import hashlib
import http.client
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

import orjson
from pydantic import Field, field_validator, model_validator

from plans.model import Duration, Model
from plans.objects import Obj, dig
from routers.witnesses.base import Clients, NotConfirmed, WitnessSettings
from routers.witnesses.connections import IdleConnection

_LARGEST_REPLY = 128 << 20
# A reply is shared for as long as it took to get, and a fault for this long.
_FAULT_SECONDS = 0.05
_FORGET_SECONDS = 30.0
# A large reply is costly to make and to parse, so between two the proxy rests for this many times
# as long as the first took, up to a limit.
_REST_FACTOR, _LONGEST_REST = 4, 1.0


class SecretKey(Model):
    namespace: str
    name: str
    key: str


class SecretValue(Model):
    secret: SecretKey
    # Such as "Bearer ".
    prefix: str = ""


class Pods(Model):
    namespace: str
    selector: Annotated[str, Field(min_length=1)]
    # Both default to what the proxy does when installed in the usual way.
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    port_forward: bool | None = None


class ReplicaSettings(WitnessSettings):
    # One replica, or a list of them. Never a load balancer in front of several.
    url: str | tuple[str, ...] | None = None
    pods: Pods | None = None
    headers: dict[str, str | SecretValue] = Field(default_factory=dict)
    ca_file: str | None = None
    timeout: Annotated[Duration, Field(gt=0)] = 3.0

    @field_validator("url")
    @classmethod
    def _plain_http(cls, url: str | tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        for parts in map(urlsplit, _as_tuple(url)):
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("write the address like http://127.0.0.1:8080")
            if parts.username or parts.password or parts.query or parts.fragment:
                raise ValueError("the address takes no query or credentials; use `headers`")
        return url

    @model_validator(mode="after")
    def _one_way_to_find_replicas(self) -> Self:
        if bool(self.url) == bool(self.pods):
            raise ValueError("give either `url` or `pods`")
        return self


def resolve_headers(headers: dict[str, str | SecretValue], clients: Clients) -> dict[str, str]:
    """Header values, with those in Secrets read now, so that a rotation is followed."""

    def read(value: SecretValue) -> str:
        secret = value.secret
        return value.prefix + clients.secret(secret.namespace, secret.name, secret.key).strip()

    return {name: v if isinstance(v, str) else read(v) for name, v in headers.items()}


@dataclass
class _Slot:
    """The latest outcome for one path, and the right to fetch the next."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    asked_at: datetime = field(default_factory=lambda: datetime.min.replace(tzinfo=UTC))
    fresh_until: float = field(default_factory=time.monotonic)
    rests_until: float = 0.0
    value: Any = None
    # Of the reply that `value` was parsed from.
    digest: bytes = b""
    fault: str | None = None


class Replica:
    """One proxy process. As a string, it is its name in messages."""

    def __init__(self, owner: "Replicas", name: str, url: str, pod: Obj | None = None) -> None:
        self.name = name
        self.pod = pod
        self._owner = owner
        self._url = urlsplit(url)
        self._slots: dict[tuple[str, object], _Slot] = {}
        self._guard = threading.Lock()
        # After a timeout one caller at a time tries again, and the others are not kept waiting.
        self._hanging = False
        self._retrying = threading.Lock()
        self._forward = IdleConnection()

    def __str__(self) -> str:
        return self.name

    @contextmanager
    def speaking(self) -> Iterator[None]:
        """Names this replica in any NotConfirmed raised within."""
        try:
            yield
        except NotConfirmed as error:
            raise NotConfirmed(f"on {self}, {error}") from None

    def get(
        self,
        path: str,
        since: datetime | None = None,
        parse: Callable[[bytes], Any] = orjson.loads,
        *,
        missing_ok: bool = False,
    ) -> Any:
        """The parsed reply to a request sent after `since` (by default, now). Do not change it.

        Callers with the same path and `parse` share one request and its result, so `parse` is
        the place to index a large reply. With `missing_ok`, a 404 gives None.
        """
        now = datetime.now(UTC)
        since = min(since or now, now)
        if not self._hanging:
            return self._share(path, since, parse, missing_ok)
        if not self._retrying.acquire(blocking=False):
            raise NotConfirmed(self._silence)
        try:
            return self._share(path, since, parse, missing_ok)
        finally:
            self._retrying.release()

    @property
    def _silence(self) -> str:
        return f"{self} did not answer within {self._owner.settings.timeout:g}s"

    def _share(
        self, path: str, since: datetime, parse: Callable[[bytes], Any], missing_ok: bool
    ) -> Any:
        slot = self._slot(path, (parse, missing_ok))
        arrived = time.monotonic()
        with slot.lock:
            if slot.asked_at < since or slot.fresh_until < arrived:
                if self._hanging and slot.fault and slot.fresh_until >= arrived:
                    raise NotConfirmed(slot.fault)
                time.sleep(max(0.0, slot.rests_until - time.monotonic()))
                self._refresh(slot, path, parse, missing_ok)
            if slot.fault:
                raise NotConfirmed(slot.fault)
            return slot.value

    def _slot(self, path: str, reading: object) -> _Slot:
        with self._guard:
            if (path, reading) not in self._slots:
                horizon = time.monotonic() - _FORGET_SECONDS
                self._slots = {
                    key: slot
                    for key, slot in self._slots.items()
                    if slot.fresh_until > horizon or slot.lock.locked()
                }
            return self._slots.setdefault((path, reading), _Slot())

    def _refresh(
        self, slot: _Slot, path: str, parse: Callable[[bytes], Any], missing_ok: bool
    ) -> None:
        asked_at, started = datetime.now(UTC), time.monotonic()
        value, digest, fault, hanging = None, b"", None, False
        try:
            status, body = self._fetch(path)
            if status == 200:
                digest = hashlib.sha256(body).digest()
                value = slot.value if digest == slot.digest else parse(body)
            elif not (status == 404 and missing_ok):
                fault = f"{self} answered {status} to {path.partition('?')[0]}"
        except NotConfirmed as error:
            fault = str(error)
        except TimeoutError:
            fault, hanging = self._silence, True
        except ssl.SSLCertVerificationError as error:
            fault = f"{self} has a certificate that is not trusted ({error.verify_message})"
        except (OSError, http.client.HTTPException):
            fault = f"{self} cannot be reached"
        except (ValueError, LookupError, TypeError, AttributeError):
            fault = f"{self} answered {path.partition('?')[0]} in a form that is not understood"
        ended = time.monotonic()
        self._hanging = hanging
        slot.value, slot.fault, slot.asked_at = value, fault, asked_at
        slot.digest = b"" if fault else digest
        slot.rests_until = ended + (
            0 if fault else min(_REST_FACTOR * (ended - started), _LONGEST_REST)
        )
        slot.fresh_until = ended + (_FAULT_SECONDS if fault else min(ended - started, 1.0))

    def _fetch(self, path: str) -> tuple[int, bytes]:
        if kept := self._forward.take():
            with suppress(ConnectionError):  # the other end has closed it meanwhile
                return self._exchange(kept, path)
        return self._exchange(self._connect(), path)

    def _exchange(self, connection: http.client.HTTPConnection, path: str) -> tuple[int, bytes]:
        owner = self._owner
        deadline = time.monotonic() + owner.settings.timeout
        with ExitStack() as closing:
            closing.callback(connection.close)
            headers = resolve_headers(owner.settings.headers, owner.clients)
            try:
                connection.request("GET", self._url.path.rstrip("/") + path, headers=headers)
            except ValueError:
                # Its message would quote the value, which may be a secret.
                raise NotConfirmed(f"a header for {self} has a character not allowed") from None
            with connection.getresponse() as response:
                body = self._read(response, deadline)
            # A port-forward costs two TLS handshakes, and a question may need several replies.
            if self.pod and owner.port_forward and connection.sock:
                closing.pop_all()
                self._forward.keep(connection)
            return response.status, body

    def _read(self, response: http.client.HTTPResponse, deadline: float) -> bytes:
        chunks, size = [], 0
        while chunk := response.read1(1 << 20):
            chunks.append(chunk)
            size += len(chunk)
            if size > _LARGEST_REPLY:
                raise NotConfirmed(f"{self} sent more than {_LARGEST_REPLY >> 20} MiB")
            if time.monotonic() > deadline:
                raise TimeoutError
        return b"".join(chunks)

    def _connect(self) -> http.client.HTTPConnection:
        owner, timeout = self._owner, self._owner.settings.timeout
        if self._url.scheme == "https":
            return http.client.HTTPSConnection(self._url.netloc, timeout=timeout, context=owner.tls)
        connection = http.client.HTTPConnection(self._url.netloc, timeout=timeout)
        if self.pod and owner.port_forward:
            connection.sock = owner.clients.port_forward(self.pod, owner.port)
            connection.sock.settimeout(timeout)
        return connection


class Replicas:
    """The replicas that a witness's settings name. `port` and `loopback` are the defaults."""

    def __init__(
        self, settings: ReplicaSettings, clients: Clients, port: int, *, loopback: bool = False
    ) -> None:
        self.settings = settings
        self.clients = clients
        pods = settings.pods
        self.port = (pods and pods.port) or port
        self.port_forward = loopback if not pods or pods.port_forward is None else pods.port_forward
        self._fixed = [
            Replica(self, f"{settings.type} at {url}", url) for url in _as_tuple(settings.url)
        ]
        self._by_pod: dict[tuple[str, ...], Replica] = {}
        self._guard = threading.Lock()

    @cached_property
    def tls(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.settings.ca_file)

    def ready(self) -> list[Replica]:
        """Every replica that may be serving, in a fixed order. There is at least one."""
        wanted = self.settings.pods
        if wanted is None:
            return self._fixed
        pods = self.clients.ready_pods(wanted.namespace, wanted.selector)
        if not pods:
            raise NotConfirmed(f"no ready pod in {wanted.namespace} matches {wanted.selector}")
        with self._guard:
            self._by_pod = {
                _identity(pod): self._by_pod.get(_identity(pod)) or self._for_pod(pod)
                for pod in sorted(pods, key=_identity)
            }
            return list(self._by_pod.values())

    def ping(self, path: str) -> int:
        """How many there are, once each has answered."""
        return len([replica.get(path) for replica in self.ready()])

    def _for_pod(self, pod: Obj) -> Replica:
        name = f"{self.settings.type} pod {pod['metadata']['name']}"
        address = "127.0.0.1" if self.port_forward else dig(pod, "status", "podIP")
        if not address:
            raise NotConfirmed(f"{name} has no address")
        host = f"[{address}]" if ":" in address else address
        return Replica(self, name, f"http://{host}:{self.port}", pod)


def _identity(pod: Obj) -> tuple[str, ...]:
    metadata = pod["metadata"]
    return metadata["name"], metadata.get("uid", ""), dig(pod, "status", "podIP", default="")


def _as_tuple(url: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (url,) if isinstance(url, str) else url or ()
