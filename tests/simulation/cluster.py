"""An in-memory API server, with the controllers that a Rollout depends on. Each acts when told."""

import itertools
from datetime import UTC, datetime, timedelta

import jsonpatch

from plans.errors import ApiError
from plans.labels import REVISION
from plans.objects import ENDPOINT_SLICE, POD, REPLICA_SET, SERVICE, Kind, clone, key_of

NAMESPACE = "sim"
VERSIONS = {Kind("traefik.io", "TraefikService"): "traefik.io/v1alpha1"}


class Cluster:
    """Stored objects are never changed in place, so a shallow copy of `objects` is a snapshot."""

    def __init__(self):
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.objects = {}
        # The selector that each Service's EndpointSlice was last computed from.
        self.sliced_by = {}
        # A pod that its ReplicaSet deletes stays, until a test removes it.
        self.keeps_terminating_pods = False
        self._serial = itertools.count(1)
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})

    def of(self, kind):
        return [obj for key, obj in self.objects.items() if key.kind == kind]

    def restore(self, objects):
        self.objects = {key_of(each): each for each in self.of(Kind("", "Namespace"))} | objects
        latest = max(int(each["metadata"]["resourceVersion"]) for each in objects.values())
        self._serial = itertools.count(latest + 1)

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)

    def create(self, obj):
        if key_of(obj) in self.objects:
            raise ApiError(409, "already exists")
        obj = clone(obj)
        obj["metadata"] |= {
            "uid": f"uid-{next(self._serial)}",
            "generation": 1,
            "creationTimestamp": self._stamp(),
        }
        return self._store(obj)

    def patch(self, key, operations):
        if key not in self.objects:
            raise ApiError(404, "not found")
        old = self.objects[key]
        try:
            new = jsonpatch.apply_patch(clone(old), operations, in_place=True)
        except jsonpatch.JsonPatchTestFailed:
            raise ApiError(422, "the server rejected our request") from None
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException):
            raise ApiError(422, "the server rejected our request") from None
        if new["metadata"]["resourceVersion"] != old["metadata"]["resourceVersion"]:
            raise ApiError(409, "the object has been modified")
        return self.update(new)

    def update(self, new):
        old, new = self.objects[key_of(new)], clone(new)
        if new == old:
            return old
        new["metadata"]["generation"] += new.get("spec") != old.get("spec")
        return self._store(new)

    def delete(self, key, preconditions=None, orphan=False):
        metadata = self.objects.get(key, {}).get("metadata")
        if metadata and not (preconditions or {}).items() <= metadata.items():
            raise ApiError(409, "precondition failed")
        for obj in list(self.objects.values()) if metadata and orphan else ():
            if metadata["uid"] in (
                each["uid"] for each in obj["metadata"].get("ownerReferences", ())
            ):
                self.update({**obj, "metadata": {**obj["metadata"], "ownerReferences": []}})
        self.objects.pop(key, None)
        next(self._serial)

    def run_replica_sets(self):
        """Create and delete pods, the unready first, and collect what has lost its owner."""
        before = dict(self.objects)
        uids = {obj["metadata"]["uid"] for obj in self.objects.values()}
        for key, obj in before.items():
            if any(
                owner["uid"] not in uids for owner in obj["metadata"].get("ownerReferences", ())
            ):
                self.delete(key)
        for replica_set in self.of(REPLICA_SET):
            pods = [pod for pod in pods_of(self.objects, replica_set) if not is_terminating(pod)]
            pods.sort(key=is_ready, reverse=True)
            size = replica_set["spec"]["replicas"]
            for pod in pods[size:]:
                self.evict(pod)
            for _ in range(size - len(pods)):
                self._start_pod(replica_set)
        return self.objects != before

    def evict(self, pod):
        if self.keeps_terminating_pods:
            self.update(pod | {"metadata": pod["metadata"] | {"deletionTimestamp": self._stamp()}})
        else:
            self.delete(key_of(pod))

    def set_ready(self, pod, ready):
        condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": self._stamp()}
        self.update({**pod, "status": {**pod["status"], "conditions": [condition]}})

    def run_slices(self):
        changed = False
        for service in self.of(SERVICE):
            name, selector = service["metadata"]["name"], service["spec"]["selector"]
            ports = service["spec"]["ports"]
            endpoints = [
                {
                    "addresses": [pod["status"]["podIP"]],
                    "targetRef": {"name": pod["metadata"]["name"]},
                    # Not in a real slice: the ports by which this pod would answer.
                    "answers": [each["name"] for each in ports if listens(pod, each)],
                }
                for pod in selected(self.objects, selector)
                if is_ready(pod) and not is_terminating(pod)
            ]
            old = self.objects.get(ENDPOINT_SLICE.key(NAMESPACE, name))
            changed |= self.sliced_by.get(name) != selector
            self.sliced_by[name] = selector
            content = {"endpoints": endpoints, "ports": _slice_ports(ports, endpoints)}
            if old is None:
                metadata = {
                    "name": name,
                    "namespace": NAMESPACE,
                    "labels": {"kubernetes.io/service-name": name},
                    "ownerReferences": [{"uid": service["metadata"]["uid"]}],
                }
                header = {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice"}
                self.create({**header, "metadata": metadata, **content})
            changed |= old is None or self.update(old | content) is not old
        return changed

    def _start_pod(self, replica_set):
        number, metadata = next(self._serial), replica_set["metadata"]
        owner = {"kind": "ReplicaSet", "name": metadata["name"], "uid": metadata["uid"]}
        template = replica_set["spec"]["template"]
        self.create(
            {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {
                    **template["metadata"],
                    "name": f"{metadata['name']}-{number}",
                    "namespace": NAMESPACE,
                    "ownerReferences": [{**owner, "controller": True}],
                },
                "spec": template["spec"],
                # An address tells which revision had it, even after the pod has gone.
                "status": {"podIP": f"{template['metadata']['labels'][REVISION]}/{number}"},
            }
        )

    def _store(self, obj):
        obj["metadata"]["resourceVersion"] = str(next(self._serial))
        self.objects[key_of(obj)] = obj
        return obj

    def _stamp(self):
        return self.now.strftime("%Y-%m-%dT%H:%M:%SZ")


def is_ready(pod):
    return any(each["status"] == "True" for each in pod["status"].get("conditions", ()))


def is_terminating(pod):
    return "deletionTimestamp" in pod["metadata"]


def _slice_ports(ports, endpoints):
    """A target by name is left out unless a pod has it."""
    targets = {each["name"]: each.get("targetPort", each["port"]) for each in ports}
    return [
        {"name": name, "port": target}
        for name, target in targets.items()
        if isinstance(target, int) or any(name in each["answers"] for each in endpoints)
    ]


def listens(pod, service_port):
    declared = pod["spec"]["containers"][0].get("ports")
    target = service_port.get("targetPort", service_port["port"])
    return not declared or any(target in (each["name"], each["containerPort"]) for each in declared)


def version_of(spec):
    return spec["containers"][0]["image"].rpartition(":")[2]


def selected(objects, selector):
    pods = (obj for key, obj in objects.items() if key.kind == POD)
    return [pod for pod in pods if selector.items() <= pod["metadata"]["labels"].items()]


def pods_of(objects, replica_set):
    pods, uid = selected(objects, {}), replica_set["metadata"]["uid"]
    return [pod for pod in pods if pod["metadata"]["ownerReferences"][0]["uid"] == uid]
