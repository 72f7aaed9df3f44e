"""Which revision gave an answer, from something in it that the pod templates also hold."""

from collections.abc import Iterator

from plans import labels
from plans.objects import Obj, dig, labels_of
from plans.traffic import Backend
from routers.witnesses.base import NotConfirmed, Question
from routers.witnesses.served.sampling import replica_sets

WAYS = "revision|pod|imageTag|(label|annotation|env):.+"
# A pod's name is its ReplicaSet's and a hyphen, cut to 58 characters, and then five more.
_POD_STEM, _POD_SUFFIX = 58, 5


class Identities:
    """Backends whose pods answer alike are one outcome."""

    def __init__(self, way: str, question: Question) -> None:
        self._way, _, self._key = way.partition(":")
        self._question = question
        self._outcomes: dict[str, str] = {}
        splits = (question.split, *question.earlier)
        self._marks = {b.revision: self._marks_of(b) for split in splits for b in split.backends}
        for revision, marks in self._marks.items():
            joined = {self._outcomes[mark] for mark in marks if mark in self._outcomes}
            marks = marks | {mark for mark, known in self._outcomes.items() if known in joined}
            self._outcomes |= dict.fromkeys(marks, revision)
        self._require_distinct(way)

    def of_backend(self, backend: Backend) -> str:
        marks = self._marks[backend.revision]
        return self._outcomes[min(marks)] if marks else backend.revision

    def of_answer(self, answer: str) -> str | None:
        return self._outcomes.get(answer[:-_POD_SUFFIX] if self._way == "pod" else answer)

    def _require_distinct(self, way: str) -> None:
        serving = [b for b in self._question.split.backends if b.weight]
        for backend in serving:
            if not self._marks[backend.revision]:
                raise NotConfirmed(f"probe finds no {way} for revision {backend.revision}")
        # An experiment's baseline is meant to look like stable.
        released = {b.revision: self.of_backend(b) for b in serving if not (b.extra or b.pooled)}
        if len(set(released.values())) < len(released):
            raise NotConfirmed(
                f"revisions {' and '.join(released)} have the same {way}, so probe cannot tell"
                " them apart: set its `holds` to something in which they differ"
            )

    def _marks_of(self, backend: Backend) -> set[str]:
        if self._way == "revision" and not backend.pooled:
            return {backend.revision}
        found = replica_sets(backend, self._question)
        return {mark for replica_set in found for mark in self._marks_in(replica_set) if mark}

    def _marks_in(self, replica_set: Obj) -> Iterator[str | None]:
        template = replica_set["spec"]["template"]
        containers = template["spec"]["containers"]
        match self._way:
            case "revision":
                yield labels_of(template).get(labels.REVISION)
            case "pod":
                yield f"{replica_set['metadata']['name']}-"[:_POD_STEM]
            case "imageTag":
                image = containers[0]["image"].partition("@")[0].rpartition("/")[2]
                yield image.partition(":")[2] or "latest"
            case "env":
                variables = (each for c in containers for each in c.get("env") or ())
                yield next((v.get("value") for v in variables if v["name"] == self._key), None)
            case _:
                yield dig(template, "metadata", f"{self._way}s", self._key)
