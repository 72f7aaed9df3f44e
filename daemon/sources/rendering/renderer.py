"""Renders an app, and again only when something that it is made from has changed."""

import re
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from daemon.sources import File, SourceError
from daemon.sources.children import Children, retry_time
from daemon.sources.cluster import Capabilities, Cluster
from daemon.sources.plaintext import Decrypter, check_hidden
from daemon.sources.rendering import generated
from daemon.sources.rendering.charts import contents
from daemon.sources.rendering.documents import as_files, split
from daemon.sources.rendering.job import Job
from daemon.sources.tree import MAX_TOTAL_BYTES, MIB
from plans.objects import Key, Obj

# Each run may take as much memory as the daemon itself.
_RUNS_AT_ONCE = 2


class Request(NamedTuple):
    job: Job
    # The keys of its files start with this.
    path: str
    marker: str


@dataclass
class _Output:
    """What a job gave. There are two renders if they may differ."""

    key: object
    renders: list[list[bytes]] = field(default_factory=list)
    warnings: tuple[str, ...] = ()
    error: str | None = None
    retry_at: float = 0

    @property
    def size(self) -> int:
        return sum(len(document) for first in self.renders[:1] for document in first)


class Renderer:
    def __init__(self, children: Children, decrypter: Decrypter, cluster: Cluster | None) -> None:
        self._children, self._decrypter, self._cluster = children, decrypter, cluster
        self._outputs: dict[str, _Output] = {}
        self._generated: dict[str, generated.Generated] = {}
        self._total, self._began = 0, 0.0
        # Git and the decrypter serve one run at a time.
        self._reading = threading.Lock()
        # What this reading of the source has asked the cluster.
        self._capabilities: Capabilities | None = None
        self._live: dict[Key, Obj | None] = {}

    def begin(self, folders: set[str]) -> None:
        self._outputs = {path: each for path, each in self._outputs.items() if path in folders}
        self._generated = {path: each for path, each in self._generated.items() if path in folders}
        self._total, self._began = 0, time.monotonic()
        self._capabilities, self._live = None, {}

    def cluster_has_changed(self) -> bool:
        """In anything that the last reading asked about."""
        if self._cluster is None:
            return False
        try:
            if self._capabilities and self._capabilities != self._cluster.capabilities():
                return True
            return any(self._cluster.get(key) != obj for key, obj in self._live.items())
        except SourceError:
            return False

    def prepare(self, requests: Sequence[Request]) -> None:
        """Run ahead what `render` would run in turn. It is left to that to report any failure."""
        sizes: list[int] = []

        def run(request: Request) -> None:
            if sum(sizes) <= MAX_TOTAL_BYTES:
                sizes.append(self._output(request).size)

        with suppress(SourceError), ThreadPoolExecutor(_RUNS_AT_ONCE, "render") as pool:
            list(pool.map(run, [each for each in requests if not self._kept(each.job)]))

    def render(self, request: Request, namespace: str) -> tuple[dict[str, File], tuple[str, ...]]:
        """The files, and warnings."""
        (job, path, marker), output = request, self._output(request)
        if output.error:
            raise SourceError(output.error)
        (documents, *others), warnings = output.renders, list(output.warnings)
        if self._total + output.size > MAX_TOTAL_BYTES:
            del self._outputs[job.folder]
            raise SourceError(
                f"the output is over the limit of {MAX_TOTAL_BYTES // MIB} MiB in all"
            )
        self._total += output.size
        if others:
            kept = self._generated.setdefault(job.folder, generated.Generated())
            documents, unkept = kept.keep(documents, others[0], namespace, job.digest, self._get)
            warnings += unkept
        return as_files(documents, path, marker, frozenset(job.inputs.origins)), tuple(warnings)

    def _output(self, request: Request) -> _Output:
        job, started = request.job, time.monotonic()
        if not (output := self._kept(job)):
            key = self._key(job)
            try:
                output = _Output(key, *self._run(request))
            except SourceError as error:
                output = _Output(key, error=str(error), retry_at=retry_time(started))
            self._outputs[job.folder] = output
        return output

    def _kept(self, job: Job) -> _Output | None:
        key, output = self._key(job), self._outputs.get(job.folder)
        if output is None or output.key != key or (output.error and output.retry_at < self._began):
            return None
        return output

    def _key(self, job: Job) -> object:
        return job.digest, job.arguments, self._capabilities_for(job)

    def _capabilities_for(self, job: Job) -> Capabilities | None:
        if job.uses_helm and self._cluster and not self._capabilities:
            self._capabilities = self._cluster.capabilities()
        return self._capabilities if job.uses_helm else None

    def _get(self, key: Key) -> Obj | None:
        if self._cluster and key not in self._live:
            self._live[key] = self._cluster.get(key)
        return self._live.get(key)

    def _run(self, request: Request) -> tuple[list[list[bytes]], tuple[str, ...]]:
        (job, path, marker), capabilities = request, self._capabilities_for(request.job)
        with self._reading:
            files = job.read()
            opened = self._decrypter.open({at: files[at] for at in sorted(job.inputs.decryptable)})

        def run() -> list[bytes]:
            try:
                return split(job.run(files | opened, capabilities, self._children))
            except SourceError as error:
                if not opened or "failed: " not in str(error):
                    raise
            try:
                job.run(files, capabilities, self._children)
            except SourceError as error:
                raise SourceError(f"{error} (as said of the files before decryption)") from None
            raise SourceError(
                f"{job.program} fails only once {', '.join(opened)} is decrypted; "
                "its reason is not shown, since it may quote a value"
            )

        renders = [run()]
        texts = [
            text
            for place, data in files.items()
            for text in (contents(place, data) if place in job.inputs.of_charts else [data])
        ]
        check_hidden(as_files(renders[0], path, marker, frozenset()), opened, texts)
        if not job.uses_helm:
            return renders, ()
        if _any(generated.MAY_VARY, texts):
            time.sleep(1 - time.time() % 1 if _any(generated.TELLS_TIME, texts) else 0)
            if (second := run()) != renders[0]:
                return [*renders, second], ()
        looks_up = _any(generated.LOOKS_UP, texts)
        return renders, ("the chart uses lookup, which finds nothing",) if looks_up else ()


def _any(pattern: re.Pattern[bytes], texts: list[bytes]) -> bool:
    return any(map(pattern.search, texts))
