"""The Kubernetes API with plain dicts, and discovery on demand."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from kubernetes.client import Configuration

from daemon.cluster.credentials import Credentials
from daemon.cluster.kubeconfig import find
from daemon.cluster.transport import NotServed, Transport
from plans.errors import ApiError
from plans.objects import Key, Kind, Obj, key_of

FIELD_MANAGER = "weighbridge"
_PAGE_SIZE = 200
_TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"
_REDISCOVER_SECONDS = 10.0


@dataclass(frozen=True)
class Resource:
    api_version: str
    plural: str
    namespaced: bool

    def path(self, namespace: str = "", name: str = "") -> str:
        root = "/apis" if "/" in self.api_version else "/api"
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and self.namespaced else ""
        leaf = f"/{quote(name, safe='')}" if name else ""
        return f"{root}/{self.api_version}{scope}/{self.plural}{leaf}"


def _write_options(dry_run: bool) -> dict[str, str]:
    return {"fieldManager": FIELD_MANAGER, "fieldValidation": "Strict", "dryRun": "All" * dry_run}


class Client(Transport):
    def __init__(
        self,
        configuration: Configuration,
        namespace: str = "default",
        credentials: Credentials | None = None,
    ) -> None:
        super().__init__(configuration, credentials)
        # The context's namespace or, in a pod, its own.
        self.namespace = namespace
        self._groups: dict[str, dict[str, Resource]] = {}
        self._discovered_at: dict[str, float] = {}
        self._discovering: dict[str, threading.Lock] = defaultdict(threading.Lock)

    @classmethod
    def connect(cls, kubeconfig: str | None = None, context: str | None = None) -> "Client":
        """Find the cluster as kubectl does."""
        credentials = Credentials(find(kubeconfig, context))
        return cls(credentials.configuration, credentials.namespace or "default", credentials)

    def find(self, kind: Kind, *, fresh: bool = False) -> Resource | None:
        """Where the cluster serves a kind, in its preferred version; None if it does not."""
        if kind.name not in self._groups.get(kind.group, ()):
            self._discover(kind.group, 0 if fresh else _REDISCOVER_SECONDS)
        return self._groups[kind.group].get(kind.name)

    def resource(self, kind: Kind) -> Resource:
        resource = self.find(kind, fresh=True)
        if resource is None:
            raise ApiError(404, f"the cluster does not serve {kind.name}.{kind.group}")
        return resource

    def path(self, key: Key, api_version: str | None = None) -> str:
        resource = self.resource(key.kind)
        if api_version:
            resource = Resource(api_version, resource.plural, resource.namespaced)
        return resource.path(key.namespace, key.name)

    def get(self, key: Key, api_version: str | None = None) -> Obj | None:
        try:
            return self._call("GET", key, api_version)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def pages(self, kind: Kind, namespace: str = "", selector: str = "") -> Iterator[Obj]:
        query = {"limit": str(_PAGE_SIZE), "labelSelector": selector, "continue": ""}
        while True:
            page = self._call("GET", kind.key(namespace, ""), query=query)
            for item in page["items"]:
                item["apiVersion"], item["kind"] = page["apiVersion"], kind.name
            yield page
            query["continue"] = page["metadata"].get("continue", "")
            if not query["continue"]:
                return

    def list(self, kind: Kind, namespace: str = "", selector: str = "") -> list[Obj]:
        return [item for page in self.pages(kind, namespace, selector) for item in page["items"]]

    def table(self, kind: Kind, namespace: str) -> Iterator[tuple[Obj, Obj]]:
        """What `kubectl get` shows of each object, and a stub with its metadata.

        It comes from the server's own cache, far sooner than a list, and may be out of date.
        """
        query = {"resourceVersion": "0"}
        table = self._call("GET", kind.key(namespace, ""), query=query, accept=_TABLE)
        columns = [each["name"] for each in table["columnDefinitions"]]
        typed = {"apiVersion": self.resource(kind).api_version, "kind": kind.name}
        for row in table["rows"] or ():
            yield dict(zip(columns, row["cells"], strict=True)), row["object"] | typed

    def watch(
        self, kind: Kind, namespace: str, selector: str, version: str, seconds: int
    ) -> Iterator[Obj]:
        """Events after a resourceVersion, until the server ends the watch in `seconds`."""
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "labelSelector": selector,
            "resourceVersion": version,
            "timeoutSeconds": str(seconds),
        }
        path = self.resource(kind).path(namespace)
        for event in self.stream(path, query, seconds + 5):
            if event["type"] == "ERROR":
                raise ApiError(event["object"]["code"], event["object"]["message"])
            yield event

    def create(self, obj: Obj, *, dry_run: bool = False) -> Obj:
        if key_of(obj).namespace and not self.resource(key_of(obj).kind).namespaced:
            raise ApiError(
                400, "its kind has turned out to be cluster-wide; the next sync applies it so"
            )
        query = _write_options(dry_run)
        return self._call(
            "POST", key_of(obj)._replace(name=""), obj["apiVersion"], body=obj, query=query
        )

    def patch(
        self,
        key: Key,
        operations: Any,
        *,
        subresource: str = "",
        api_version: str | None = None,
        dry_run: bool = False,
    ) -> Obj:
        """Send a JSON patch or, given a dict, a merge patch."""
        form = "merge" if isinstance(operations, dict) else "json"
        return self._call(
            "PATCH",
            key,
            api_version,
            f"/{subresource}" if subresource else "",
            body=operations,
            query=_write_options(dry_run),
            content_type=f"application/{form}-patch+json",
        )

    def delete(self, key: Key, preconditions: Obj | None = None, *, orphan: bool = False) -> None:
        options = {
            "propagationPolicy": "Orphan" if orphan else "Background",
            "preconditions": preconditions,
        }
        try:
            self._call("DELETE", key, body=options)
        except ApiError as error:
            if error.status != 404:
                raise

    def _call(
        self, method: str, key: Key, api_version: str | None = None, leaf: str = "", **options: Any
    ) -> Obj:
        """Its 404 means that the object is gone, or its whole kind. Never just one version."""
        path = self.path(key, api_version)
        try:
            return self.request(method, path + leaf, **options)
        except NotServed as error:
            self._discover(key.kind.group, 0)
            if self.path(key, api_version) != path:
                return self._call(method, key, api_version, leaf, **options)
            version = api_version or self.resource(key.kind).api_version
            missing = f"the cluster does not serve {key.kind.name} in version {version}"
            raise ApiError(400, missing) from error

    def _discover(self, group: str, max_age: float) -> None:
        oldest = time.monotonic() - max_age
        with self._discovering[group]:
            if self._discovered_at.get(group, -math.inf) >= oldest:
                return
            began, root = time.monotonic(), "/apis" if group else "/api"
            found: dict[str, Resource] = {}
            listed = self._published(f"/apis/{group}", "versions") if group else None
            # The server lists a group's versions best first.
            for version in ["v1"] if listed is None else [each["groupVersion"] for each in listed]:
                for entry in self._published(f"{root}/{version}", "resources"):
                    if "/" not in entry["name"]:
                        resource = Resource(version, entry["name"], entry["namespaced"])
                        found.setdefault(entry["kind"], resource)
            self._groups[group], self._discovered_at[group] = found, began

    def _published(self, path: str, field: str) -> Sequence[Obj]:
        try:
            return self.request("GET", path)[field] or ()
        except NotServed:
            return ()
