"""The two CustomResourceDefinitions that hold all state."""

import time
from typing import get_args

import structlog

from daemon.cluster.client import Client
from plans import diff
from plans.api.limits import LONGEST_REASON
from plans.errors import ApiError
from plans.objects import ROLLOUT_STATE, SOURCE_STATE, Kind, Obj, key_of
from plans.openapi.schema import offline_schema
from plans.state.rollout import Verb

_SERVED_WITHIN = 20.0

log = structlog.get_logger()


def _object(**properties: Obj) -> Obj:
    return {"type": "object", "properties": properties}


_STRING, _BOOLEAN = {"type": "string"}, {"type": "boolean"}
_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
# Noting who wrote each of its fields would be 40% of the server's work at every write.
_STATUS = _ANYTHING | {"x-kubernetes-map-type": "atomic"}
_COUNT = {"type": "integer", "minimum": 0, "maximum": 2**31 - 1}
_STRINGS = {"type": "array", "items": _STRING}
_USER, _REASON = {**_STRING, "maxLength": 256}, {**_STRING, "maxLength": LONGEST_REASON}
_REQUIREMENT = _object(
    key={**_STRING, "minLength": 1},
    operator={**_STRING, "enum": ["In", "NotIn", "Exists", "DoesNotExist"]},
    values=_STRINGS,
) | {"required": ["key", "operator"]}
_FREEZE = _object(
    reason=_REASON,
    by=_USER,
    selector=_object(
        matchLabels={"type": "object", "additionalProperties": _STRING},
        matchExpressions={"type": "array", "items": _REQUIREMENT},
    ),
    until={**_STRING, "format": "date-time"},
) | {"required": ["reason"]}
_SOURCE_COMMAND = _object(id=_COUNT, verb=_STRING, by=_USER, reason=_REASON) | {
    "required": ["id", "verb"]
}
_COMMAND = _object(
    id=_COUNT,
    verb={**_STRING, "enum": list(get_args(Verb))},
    revision=_STRING,
    by=_USER,
    groups=_STRINGS,
    reason=_REASON,
    stage=_COUNT,
    full=_BOOLEAN,
    force=_BOOLEAN,
    to=_STRING,
) | {"required": ["id", "verb", "revision"]}


def _definition(kind: Kind, short: str, spec: Obj, columns: dict[str, str], **more: Obj) -> Obj:
    plural = f"{kind.name.lower()}s"
    printed = [
        {"name": name, "jsonPath": path, "type": type}
        for name, (path, _, type) in ((name, text.partition(" ")) for name, text in columns.items())
    ]
    version = {
        "name": "v1alpha1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": _object(spec=spec, status=_STATUS)},
        "subresources": {"status": {}, **more},
        "additionalPrinterColumns": printed,
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": {
                "kind": kind.name,
                "plural": plural,
                "shortNames": [short],
                "categories": ["weighbridge"],
            },
            "versions": [version],
        },
    }


DEFINITIONS = (
    _definition(
        ROLLOUT_STATE,
        "wbr",
        _object(
            replicas=_COUNT,
            commands={"type": "array", "items": _COMMAND, "maxItems": 32},
            template=_ANYTHING,
        ),
        {
            "Phase": ".status.phase string",
            "Step": ".status.currentStepIndex integer",
            "Wanted": ".status.wantedWeight integer",
            "Confirmed": ".status.confirmedWeight integer",
            "Proof": ".status.proof string",
            "Replicas": ".spec.replicas integer",
            "Age": ".metadata.creationTimestamp date",
            "Message": ".status.message string",
        },
        scale={
            "specReplicasPath": ".spec.replicas",
            "statusReplicasPath": ".status.replicas",
            "labelSelectorPath": ".status.selector",
        },
    ),
    _definition(
        SOURCE_STATE,
        "wbs",
        _object(
            syncRequest=_STRING,
            suspend=_BOOLEAN,
            pruneApproved=_STRING,
            retryRuns=_STRINGS,
            freezes={"type": "array", "items": _FREEZE, "maxItems": 32},
            commands={"type": "array", "items": _SOURCE_COMMAND, "maxItems": 32},
        ),
        {
            "Phase": ".status.phase string",
            "Commit": ".status.commit string",
            "Rollouts": ".status.rollouts integer",
            "Age": ".metadata.creationTimestamp date",
            "Message": ".status.message string",
        },
    ),
)


def install(client: Client, *, wait: bool = True) -> None:
    """Create or update them if that is permitted. Either way, wait until they are served."""
    for definition in DEFINITIONS:
        key = key_of(definition)
        try:
            live = client.get(key)
            if live is None:
                client.create(definition)
                log.info("installed", object=str(key))
            elif not diff.holds(live, definition, offline_schema(live["apiVersion"], live["kind"])):
                client.patch(key, {"spec": definition["spec"]})
        except ApiError as error:
            # A write whose reply was lost may have been made, which the wait below finds out.
            if error.status not in (0, 403, 409):
                raise
    deadline = time.monotonic() + _SERVED_WITHIN
    while wait and not all(client.find(kind, fresh=True) for kind in (ROLLOUT_STATE, SOURCE_STATE)):
        if time.monotonic() > deadline:
            raise ApiError(404, "the CRDs are missing; apply the output of `weighbridge install`")
        time.sleep(0.05)
