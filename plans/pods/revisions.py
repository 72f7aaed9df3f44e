"""A Rollout's ReplicaSets and pods, and the Services in front of them, as they are observed."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from plans import labels
from plans.objects import Obj, annotations_of, container_statuses, dig, has_labels, labels_of

# The AWS load balancer controller gives a new pod one for each target group that selects it.
_TARGET_GATE = "target-health.elbv2.k8s.aws/"


@dataclass(frozen=True)
class Pod:
    obj: Obj

    @property
    def name(self) -> str:
        return str(self.obj["metadata"]["name"])

    @property
    def created_at(self) -> datetime:
        return datetime.fromisoformat(self.obj["metadata"]["creationTimestamp"])

    @property
    def finished(self) -> bool:
        return dig(self.obj, "status", "phase") in ("Failed", "Succeeded")

    @property
    def leaving(self) -> bool:
        return self.finished or "deletionTimestamp" in self.obj["metadata"]

    @property
    def addresses(self) -> list[str]:
        primary = dig(self.obj, "status", "podIP")
        listed = [entry["ip"] for entry in dig(self.obj, "status", "podIPs", default=())]
        return listed or ([primary] if primary else [])

    @cached_property
    def ready_since(self) -> datetime | None:
        is_ready = self._condition("Ready").get("status") == "True" and not self.leaving
        return self.changed_at if is_ready else None

    @property
    def changed_at(self) -> datetime:
        """When it last became ready or unready."""
        return self._time_of(self._condition("Ready"))

    @property
    def waiting_reason(self) -> str | None:
        """Why a container is not running, in the kubelet's word."""
        reasons = (dig(each, "state", "waiting", "reason") for each in container_statuses(self.obj))
        return next(filter(None, reasons), None)

    @cached_property
    def gates(self) -> dict[str, bool]:
        """Whether each of its readiness gates has passed."""
        types = (g["conditionType"] for g in dig(self.obj, "spec", "readinessGates", default=()))
        return {type: self._condition(type).get("status") == "True" for type in types}

    @cached_property
    def gated_since(self) -> datetime | None:
        """Since when nothing but target groups' readiness gates has kept it from being ready."""
        unmet = [type for type, passed in self.gates.items() if not passed]
        if self.leaving or not unmet or not all(type.startswith(_TARGET_GATE) for type in unmet):
            return None
        containers = self._condition("ContainersReady")
        return self._time_of(containers) if containers.get("status") == "True" else None

    @property
    def passed_a_target_gate(self) -> bool:
        return any(passed for type, passed in self.gates.items() if type.startswith(_TARGET_GATE))

    def _condition(self, type: str) -> Obj:
        conditions = dig(self.obj, "status", "conditions", default=())
        return next((each for each in conditions if each["type"] == type), {})

    def _time_of(self, condition: Obj) -> datetime:
        since = condition.get("lastTransitionTime")
        return datetime.fromisoformat(since) if since else self.created_at


@dataclass(frozen=True)
class ReplicaSet:
    obj: Obj
    pods: tuple[Pod, ...] = ()

    @property
    def revision(self) -> str:
        return labels_of(self.obj)[labels.REVISION]

    @property
    def experiment(self) -> str | None:
        return labels_of(self.obj).get(labels.EXPERIMENT)

    @property
    def size(self) -> int:
        return int(self.obj["spec"].get("replicas", 1))

    @property
    def number(self) -> int:
        """Its place in the Rollout's history, from 1."""
        return self._counter(labels.NUMBER) or self._counter(labels.ARGO_NUMBER)

    @property
    def promotion(self) -> int:
        """Its place among the revisions that have been stable, from 1; 0 if it never was."""
        return self._counter(labels.PROMOTION)

    def note(self, annotation: str) -> str | None:
        return annotations_of(self.obj).get(annotation)

    def _counter(self, annotation: str) -> int:
        text = self.note(annotation) or ""
        return int(text) if text.isdecimal() else 0


@dataclass(frozen=True)
class Service:
    obj: Obj
    slices: tuple[Obj, ...] = ()

    @property
    def selector(self) -> dict[str, str]:
        return dig(self.obj, "spec", "selector") or {}

    @property
    def cluster_ips(self) -> frozenset[str]:
        return frozenset(dig(self.obj, "spec", "clusterIPs", default=()))

    @property
    def lists_unready(self) -> bool:
        return bool(dig(self.obj, "spec", "publishNotReadyAddresses"))

    @cached_property
    def listed(self) -> dict[str, list[str]]:
        """The addresses of each pod that its EndpointSlices list as ready."""
        return self._endpoints(ready=True)

    @cached_property
    def unready(self) -> dict[str, list[str]]:
        return self._endpoints(ready=False)

    def _endpoints(self, ready: bool) -> dict[str, list[str]]:
        pods: dict[str, list[str]] = {}
        for endpoint in (each for part in self.slices for each in part.get("endpoints") or ()):
            if dig(endpoint, "conditions", "ready", default=True) == ready:
                pod = dig(endpoint, "targetRef", "name", default="")
                pods.setdefault(pod, []).extend(endpoint["addresses"])
        return pods


class Revisions:
    """Answers by revision. An experiment's id stands for all of its arms together."""

    def __init__(
        self,
        replica_sets: Iterable[ReplicaSet],
        services: Mapping[str, Service],
        min_ready_seconds: int,
        now: datetime,
        has_warm_way_back: bool = False,
    ) -> None:
        self.replica_sets = {each.revision: each for each in replica_sets}
        self.services = services
        self._warm_up = timedelta(seconds=min_ready_seconds)
        self._now = now
        # A router holds the traffic, and the stable revision keeps its size throughout a release.
        self._has_warm_way_back = has_warm_way_back

    def members(self, revision: str) -> list[ReplicaSet]:
        if found := self.replica_sets.get(revision):
            return [found]
        return [each for each in self.replica_sets.values() if each.experiment == revision]

    def size(self, revision: str) -> int:
        return sum(each.size for each in self.members(revision))

    def pods(self, revision: str) -> list[Pod]:
        return [pod for each in self.members(revision) for pod in each.pods]

    def ready(self, revision: str) -> list[Pod]:
        """Those whose readiness gates are waived count too."""
        return [
            pod
            for each in self.members(revision)
            for pod in each.pods
            if pod.ready_since or self._waives_gates(pod, each)
        ]

    def listed(self, revision: str, service: str) -> dict[str, list[str]]:
        """The addresses of each ready pod that a Service offers to a router."""
        if (found := self.services.get(service)) is None:
            return {}
        # A load balancer that sets gates takes a pod as soon as its containers are ready.
        return {
            pod.name: addresses
            for pod in self.ready(revision)
            if (addresses := found.listed.get(pod.name))
            or (pod.gated_since and (addresses := found.unready.get(pod.name)))
        }

    def serving(self, replica_set: ReplicaSet) -> int:
        """Its pods that are ready, or that a Service still lists although they are gone."""
        # A pod is named after its ReplicaSet, unless that name is too long.
        names = (replica_set.obj["metadata"]["name"] + "-", *(pod.name for pod in replica_set.pods))
        services = (each for each in self.services.values() if not each.lists_unready)
        listed = {name for each in services for name in each.listed if name.startswith(names)}
        return len(listed.union(pod.name for pod in replica_set.pods if pod.ready_since))

    @property
    def rolling(self) -> Iterator[ReplicaSet]:
        """All but experiments' arms."""
        return (each for each in self.replica_sets.values() if each.experiment is None)

    def terminating(self, replica_sets: Iterable[ReplicaSet]) -> frozenset[str]:
        """The addresses of their deleted pods that still run, but none that another pod shares."""
        running = (pod for each in replica_sets for pod in each.pods if not pod.finished)
        kept = {address for pod in self._all_pods if not pod.leaving for address in pod.addresses}
        return frozenset(address for pod in running for address in pod.addresses) - kept

    def alive(self, revision: str) -> bool:
        return self.size(revision) > 0 and bool(self.ready(revision))

    def available(self, revision: str, service: str | None = None) -> int:
        """Pods that have been ready for long enough, will stay, and that the Service lists."""
        pods = [pod for pod in self.ready(revision) if not self._available_at(pod)]
        if service is not None:
            listed = self.listed(revision, service)
            pods = [pod for pod in pods if pod.name in listed]
        return min(len(pods), self.size(revision))

    def next_available_at(self) -> datetime | None:
        """When `minReadySeconds` next runs out for a pod, which no event will announce."""
        return min(filter(None, map(self._available_at, self._all_pods)), default=None)

    @property
    def _all_pods(self) -> Iterator[Pod]:
        return (pod for each in self.replica_sets.values() for pod in each.pods)

    def _available_at(self, pod: Pod) -> datetime | None:
        if not (self._warm_up and (since := pod.ready_since or pod.gated_since)):
            return None
        moment = since + self._warm_up
        return moment if moment > self._now else None

    def _waives_gates(self, pod: Pod, replica_set: ReplicaSet) -> bool:
        """A target group's gate never passes once its Service has moved to other pods.

        Its name does not say which Service that is, so this goes by what else is known of the pod.
        """
        if not pod.gated_since:
            return False
        selecting = [has_labels(labels_of(pod.obj), s.selector) for s in self.services.values()]
        if all(selecting):
            return False
        # No pods go until a witness has seen the way back work.
        is_way_back = self._has_warm_way_back and replica_set.promotion > 0
        return is_way_back or pod.passed_a_target_gate or not any(selecting)
