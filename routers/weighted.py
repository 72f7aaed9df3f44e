"""Lists of `{name, namespace, kind, weight}`, as Gateway API rules and Traefik services have."""

from dataclasses import dataclass

from plans.objects import Key, Obj, clone
from plans.traffic import Split
from plans.workspace import Unroutable
from routers.base import Subject
from routers.sharing import all_notes, read_note

_CORE = (None, "", "core")


@dataclass(frozen=True)
class WeightedList:
    """One such list in a user's object. Entries for other Services are never touched."""

    subject: Subject
    key: Key
    obj: Obj
    entries: list[Obj]

    def service_of(self, entry: Obj) -> str | None:
        """The Service in the Rollout's namespace that an entry leads to, if it does."""
        namespace = entry.get("namespace") or self.key.namespace
        # Linkerd spells the core group out.
        is_service = entry.get("kind", "Service") == "Service" and entry.get("group") in _CORE
        return entry.get("name") if is_service and namespace == self.subject.namespace else None

    def entry(self, service: str | None) -> Obj:
        found = [entry for entry in self.entries if self.service_of(entry) == service]
        if len(found) != 1:
            times = "more than once" if found else "nowhere"
            raise Unroutable(f"{self.key} lists Service {service} {times}; list it once")
        return found[0]

    @property
    def is_ours(self) -> bool:
        return set(self.subject.services.values()) <= set(map(self.service_of, self.entries))

    def read(self) -> dict[str, int]:
        backends = {service: name for name, service in self.subject.services.items()} | self._arms
        return {
            backends[service]: entry.get("weight", 1)
            for entry in self.entries
            if (service := self.service_of(entry)) in backends
        }

    def write(self, split: Split) -> None:
        """Afterwards, the object's note must be given `arms_of(split)` under "arms"."""
        stale = self._arms.keys() | arms_of(split).keys()
        self._drop(stale)
        for backend in split.backends:
            if backend.extra:
                # An arm's Service has the ports of the canary's.
                model = self.entry(split.backends[1].service)
                self.entries.append(clone(model) | {"name": backend.service})
            self.entry(backend.service)["weight"] = backend.weight
        if arms := set(arms_of(split)):
            # One order, whichever of several Rollouts wrote last.
            arms.update(*(note.get("arms", ()) for note in all_notes(self.obj)))
            self.entries.sort(key=lambda entry: entry["name"] if entry["name"] in arms else "")

    def release(self) -> None:
        weights = self.read()
        serving = "pong" if weights.get("pong", 0) > weights.get("ping", 0) else None
        serving = serving or next(iter(self.subject.services))
        self._drop(set(self._arms))
        for name, service in self.subject.services.items():
            self.entry(service)["weight"] = (sum(weights.values()) or 100) * (name == serving)

    @property
    def _arms(self) -> dict[str, str]:
        return dict(read_note(self.obj, self.subject).get("arms", {}))

    def _drop(self, services: set[str]) -> None:
        self.entries[:] = [each for each in self.entries if self.service_of(each) not in services]


def arms_of(split: Split) -> dict[str, str]:
    """Backend names by Service, for the backends that the user's object does not list."""
    return {each.service: each.name for each in split.backends if each.extra and each.service}
