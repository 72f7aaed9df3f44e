"""What the cache keeps of each kind, and the terms by which it can be looked up."""

from collections.abc import Iterator
from typing import Any

from plans import labels
from plans.objects import (
    CONFIG_MAP,
    ENDPOINT_SLICE,
    NAMESPACE,
    POD,
    REPLICA_SET,
    ROLLOUT_STATE,
    SECRET,
    SERVICE,
    SOURCE_STATE,
    Key,
    Kind,
    Obj,
    annotations_of,
    dig,
    key_of,
    labels_of,
)
from plans.pods.ids import anchor_of
from plans.pods.owning import controller_of

HPA = Kind("autoscaling", "HorizontalPodAutoscaler")
SCALED_OBJECT = Kind("keda.sh", "ScaledObject")
AUTOSCALERS = (HPA, SCALED_OBJECT)

# Kinds of which a cluster has many that are no business of ours.
SELECTORS = {
    POD: labels.REVISION,
    REPLICA_SET: labels.REVISION,
    CONFIG_MAP: labels.MANAGED,
    SECRET: labels.MANAGED,
}

# A namespace, and what is said of the object.
Term = tuple[str, str]


def owned_by(namespace: str, kind: str, name: str) -> Term:
    return namespace, f"owner {kind} {name}"


def made_for(rollout: Key) -> tuple[Term, Term]:
    """A Rollout's ReplicaSets and config copies: by their annotation, and as format 1 had them."""
    namespace, anchor = rollout.namespace, anchor_of(rollout)
    return (namespace, f"rollout {rollout.path}"), owned_by(namespace, "ConfigMap", anchor.name)


def left_by(rollout: Key) -> Term:
    """ReplicaSets that are named for a Rollout but are not ours."""
    return rollout.namespace, f"named {rollout.name}"


def slices_of(service: Key) -> Term:
    return service.namespace, f"service {service.name}"


def selecting(namespace: str, label: str, value: str) -> Term:
    """A Service is found by the first label of its selector."""
    return namespace, f"selects {label}={value}"


def scaling(namespace: str, name: str) -> Term:
    return namespace, f"scales {name}"


def scaled_by(autoscaler: Obj) -> Key:
    """Its target. The defaults are KEDA's; an HPA must give the kind."""
    target = dig(autoscaler, "spec", "scaleTargetRef", default={})
    group = str(dig(target, "apiVersion") or "apps/v1").rpartition("/")[0]
    kind = Kind(group, str(dig(target, "kind") or "Deployment"))
    return kind.key(dig(autoscaler, "metadata", "namespace", default=""), str(dig(target, "name")))


def editing(key: Key) -> Term:
    return key.namespace, f"edits {key.kind.name}.{key.kind.group} {key.name}"


def edited_by(state: Obj | None) -> Iterator[Key]:
    for each in dig(state, "status", "edited", default=()):
        yield Kind(each["group"], each["kind"]).key(each["namespace"], each["name"])


def frozen(source: Key) -> Term:
    """A SourceState's only term, which it has while it lists freezes."""
    return source.namespace, source.name


def terms_of(key: Key, obj: Obj) -> Iterator[Term]:
    namespace, kind = key.namespace, key.kind
    if kind in SELECTORS:
        owner = controller_of(obj)
        if owner:
            yield owned_by(namespace, owner["kind"], owner["name"])
        controller, rollout = dig(owner, "kind"), annotations_of(obj).get(labels.ROLLOUT)
        if rollout and controller in (None, NAMESPACE.name):
            yield namespace, f"rollout {rollout}"
        elif kind == REPLICA_SET and controller != CONFIG_MAP.name:
            yield left_by(key._replace(name=key.name.rpartition("-")[0]))
    elif kind == ENDPOINT_SLICE:
        yield slices_of(
            SERVICE.key(namespace, labels_of(obj).get("kubernetes.io/service-name", ""))
        )
    elif kind == SERVICE:
        if rollout := annotations_of(obj).get(labels.ROLLOUT):
            yield namespace, f"rollout {rollout}"
        selector = dig(obj, "spec", "selector")
        if selector and labels.REVISION not in selector:
            yield selecting(namespace, *min(selector.items()))
    elif kind in AUTOSCALERS:
        yield scaling(namespace, dig(obj, "spec", "scaleTargetRef", "name", default=""))
    elif kind == ROLLOUT_STATE:
        yield from map(editing, edited_by(obj))
    elif kind == SOURCE_STATE and dig(obj, "spec", "freezes"):
        yield frozen(key)


def identity_of(key: Key) -> str:
    return f"{key.kind.name}.{key.kind.group}".rstrip(".") + f" {key.path}"


def source_of(obj: Obj) -> str | None:
    """The source that its marks name, unless they were copied from another object."""
    notes = annotations_of(obj)
    if labels.APPLIED_AS in notes and notes[labels.APPLIED_AS] != identity_of(key_of(obj)):
        return None
    return notes.get(labels.SOURCE)


def applier_of(obj: Obj) -> str:
    """Controllers copy annotations to what they make, so an object with an owner is no source's."""
    owned = obj["metadata"].get("ownerReferences")
    return "" if owned else source_of(obj) or ""


def slimmed(kind: Kind, obj: Obj) -> Obj:
    """Without the parts that nothing reads, which are most of a pod."""
    obj["metadata"].pop("managedFields", None)
    if kind == POD:
        status = obj.pop("status", {})
        if gates := obj.pop("spec", {}).get("readinessGates"):
            obj["spec"] = {"readinessGates": gates}
        obj["status"] = _only(status, "phase", "podIP", "podIPs")
        obj["status"]["conditions"] = [
            _only(each, "type", "status", "lastTransitionTime")
            for each in status.get("conditions", ())
            if gates or each["type"] == "Ready"
        ]
        for field in ("initContainerStatuses", "containerStatuses"):
            reasons = (dig(each, "state", "waiting", "reason") for each in status.get(field, ()))
            if reason := next(filter(None, reasons), None):
                obj["status"][field] = [{"state": {"waiting": {"reason": reason}}}]
    elif kind == ENDPOINT_SLICE:
        metadata = obj["metadata"]
        obj["metadata"] = _only(metadata, "name", "namespace", "resourceVersion", "labels")
    return obj


def _only(value: Obj, *keys: str) -> dict[str, Any]:
    return {key: value[key] for key in keys if key in value}
