"""Kubernetes objects as plain dicts, and the keys that name them."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

Obj = dict[str, Any]


class Kind(NamedTuple):
    """A type of object, whatever API version serves it. The core group is ""."""

    group: str
    name: str

    def key(self, namespace: str, name: str) -> "Key":
        return Key(self, namespace, name)


class Key(NamedTuple):
    """One object. A cluster-wide object has the namespace ""."""

    kind: Kind
    namespace: str
    name: str

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    def __str__(self) -> str:
        return f"{self.kind.name} {self.path}"


CONFIG_MAP = Kind("", "ConfigMap")
NAMESPACE = Kind("", "Namespace")
POD = Kind("", "Pod")
SECRET = Kind("", "Secret")
SERVICE = Kind("", "Service")
DEPLOYMENT = Kind("apps", "Deployment")
REPLICA_SET = Kind("apps", "ReplicaSet")
ENDPOINT_SLICE = Kind("discovery.k8s.io", "EndpointSlice")
INGRESS = Kind("networking.k8s.io", "Ingress")
ROLLOUT = Kind("argoproj.io", "Rollout")
EXPERIMENT = Kind("argoproj.io", "Experiment")
RELEASE_POLICY = Kind("weighbridge.dev", "ReleasePolicy")
ROLLOUT_STATE = Kind("weighbridge.dev", "RolloutState")
SOURCE_STATE = Kind("weighbridge.dev", "SourceState")


def kind_of(obj: Obj) -> Kind:
    return _kind(obj["apiVersion"], str(obj["kind"]))


@lru_cache(maxsize=1024)
def _kind(api_version: str, name: str) -> Kind:
    """Shared, since the cache and the desired state hold several keys for each object."""
    return Kind(api_version.rpartition("/")[0], name)


def key_of(obj: Obj) -> Key:
    return Key(kind_of(obj), obj["metadata"].get("namespace", ""), obj["metadata"]["name"])


def dig(value: Any, *path: str, default: Any = None) -> Any:
    """The value at a path of keys, or the default where any of them is missing or null."""
    for key in path:
        if not isinstance(value, dict):
            return default
        value = value.get(key)
    return default if value is None else value


def labels_of(obj: Obj) -> dict[str, str]:
    return dig(obj, "metadata", "labels") or {}


def annotations_of(obj: Obj) -> dict[str, str]:
    return dig(obj, "metadata", "annotations") or {}


def has_labels(labels: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    return wanted.items() <= labels.items()


def selects(selector: Obj, labels: Mapping[str, str]) -> bool:
    """Whether a LabelSelector (matchLabels and matchExpressions) matches."""

    def holds(term: Obj) -> bool:
        operator = term["operator"]
        if operator in ("Exists", "DoesNotExist"):
            return bool((term["key"] in labels) == (operator == "Exists"))
        return bool((labels.get(term["key"]) in (term.get("values") or ())) == (operator == "In"))

    return has_labels(labels, selector.get("matchLabels") or {}) and all(
        map(holds, selector.get("matchExpressions") or ())
    )


def clone(obj: Obj) -> Obj:
    """A deep copy, several times faster than `copy.deepcopy`."""
    copied: Obj = orjson.loads(orjson.dumps(obj))
    return copied


def container_statuses(pod: Obj) -> list[Obj]:
    fields = "initContainerStatuses", "containerStatuses"
    return [each for field in fields for each in dig(pod, "status", field, default=())]
