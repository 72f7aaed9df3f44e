"""What is added to a pod template that is no part of its revision, and taking it out again."""

from contextlib import suppress

import orjson

from plans import labels
from plans.api.fields import PodMetadata
from plans.api.rollout import AntiAffinity
from plans.objects import Obj, annotations_of, clone, dig

NO_ROLE = PodMetadata()
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def decorated(template: Obj, revision: str, role: PodMetadata, repel: Obj | None = None) -> Obj:
    """With its revision label, its role's metadata and an anti-affinity from `repelling`."""
    result = clone(template)
    metadata = result["metadata"] = with_role(result.get("metadata") or {}, role)
    metadata.setdefault("labels", {})[labels.REVISION] = revision
    for form, term in (repel or {}).items():
        affinity = result["spec"]["affinity"] = result["spec"].get("affinity") or {}
        rules = affinity["podAntiAffinity"] = affinity.get("podAntiAffinity") or {}
        rules[form] = [*(rules.get(form) or ()), term]
    return result


def plain(replica_set: Obj) -> Obj:
    """A ReplicaSet's template without what `decorated`, or Argo Rollouts, added."""
    template = clone(replica_set["spec"]["template"])
    template["metadata"] = with_role(template["metadata"], NO_ROLE, role_of(replica_set))
    template["metadata"].get("labels", {}).pop(labels.REVISION, None)
    affinity = template["spec"].get("affinity") or {}
    rules = affinity.get("podAntiAffinity") or {}
    for form in rules.keys() & {_PREFERRED, _REQUIRED}:
        rules[form] = [term for term in rules[form] if not _is_ours(term)]
        for parent, key in ((rules, form), (affinity, "podAntiAffinity")):
            if not parent[key]:
                del parent[key]
        if not affinity:
            del template["spec"]["affinity"]
    return template


def role_of(replica_set: Obj) -> PodMetadata:
    notes = annotations_of(replica_set)
    if noted := notes.get(labels.ROLE_METADATA) or notes.get(labels.ARGO_ROLE_METADATA):
        with suppress(ValueError):
            return PodMetadata.model_validate(orjson.loads(noted))
    return NO_ROLE


def with_role(metadata: Obj, role: PodMetadata, former: PodMetadata | None = None) -> Obj:
    result = dict(metadata)
    for field in ("labels", "annotations"):
        gone = getattr(former, field, ())
        kept = {
            key: value for key, value in (result.pop(field, None) or {}).items() if key not in gone
        }
        if entries := kept | getattr(role, field):
            result[field] = entries
    return result


def repelling(rule: AntiAffinity, namespace: str, revision: str) -> Obj:
    """The anti-affinity that keeps pods off the nodes of a revision."""
    expression = {"key": labels.REVISION, "operator": "In", "values": [revision]}
    term = {
        "labelSelector": {"matchExpressions": [expression]},
        "namespaces": [namespace],
        "topologyKey": "kubernetes.io/hostname",
    }
    if preferred := rule.preferred_during_scheduling_ignored_during_execution:
        return {_PREFERRED: {"weight": preferred.weight, "podAffinityTerm": term}}
    return {_REQUIRED: term}


def repelled_by(replica_set: Obj) -> Obj:
    """The anti-affinity that was added to a ReplicaSet."""
    rules = dig(replica_set, "spec", "template", "spec", "affinity", "podAntiAffinity", default={})
    return {form: term for form, terms in rules.items() for term in terms if _is_ours(term)}


def _is_ours(term: Obj) -> bool:
    term = term.get("podAffinityTerm", term)
    expressions = dig(term, "labelSelector", "matchExpressions", default=())
    return any(expression["key"] == labels.REVISION for expression in expressions)
