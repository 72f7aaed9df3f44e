"""SMI: a TrafficSplit of our own. The standard is archived and has no status."""

from collections.abc import Iterable

from plans.model import Model
from plans.objects import Key, Kind, dig
from plans.traffic import Split
from plans.workspace import Unroutable, Workspace
from routers.base import Feature, Router

TRAFFIC_SPLIT = Kind("split.smi-spec.io", "TrafficSplit")


class SmiConfig(Model):
    root_service: str | None = None
    traffic_split_name: str | None = None


class Smi(Router[SmiConfig]):
    type = "smi"
    config_model = SmiConfig
    features = frozenset({Feature.ANY_TOTAL, Feature.PING_PONG, Feature.EXTRA_BACKENDS})

    @property
    def _key(self) -> Key:
        name = self.config.traffic_split_name or self.subject.name
        return TRAFFIC_SPLIT.key(self.subject.namespace, name)

    @property
    def _root(self) -> str | None:
        return self.config.root_service or self.subject.services.get("stable")

    def names(self) -> list[Key]:
        return []

    def claims(self) -> Iterable[str]:
        yield str(self._key)
        if self._root:
            yield f"the SMI root Service {self.subject.namespace}/{self._root}"

    def write(self, split: Split, objects: Workspace) -> None:
        if not self._root:
            raise Unroutable("pingPong needs smi.rootService, the Service that clients call")
        version = objects.api_version(TRAFFIC_SPLIT)
        # In v1alpha1 a weight is a quantity, which is written as a string.
        spelt = str if version.endswith("/v1alpha1") else int
        backends = [{"service": b.service, "weight": spelt(b.weight)} for b in split.backends]
        objects.make(
            {
                "apiVersion": version,
                "kind": TRAFFIC_SPLIT.name,
                "metadata": {"name": self._key.name, "namespace": self._key.namespace},
                "spec": {"service": self._root, "backends": backends},
            }
        )

    def read(self, objects: Workspace) -> dict[str, int] | None:
        backends = dig(objects.find(self._key), "spec", "backends", default=[])
        weights = {backend["service"]: str(backend["weight"]) for backend in backends}
        found = {name: weights.get(service, "") for name, service in self.subject.services.items()}
        if not all(weight.isdecimal() for weight in found.values()):
            return None
        return {name: int(weight) for name, weight in found.items()}

    def release(self, objects: Workspace) -> None:
        """The TrafficSplit goes once it is no longer made, and the root Service serves again."""
