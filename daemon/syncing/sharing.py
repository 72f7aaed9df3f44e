"""The analysis templates that sources offer each other."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from daemon.syncing.scope import Scope
from plans.analysis.resolve import Templates
from plans.manifests.analysis import AnalysisTemplate
from plans.manifests.bundle import Bundle
from plans.objects import Key


@dataclass(frozen=True)
class Shared:
    templates: Templates = field(default_factory=dict)
    # Sources define these differently, and nothing says which is meant.
    disputed: frozenset[Key] = frozenset()

    @classmethod
    def among(cls, sources: Iterable[tuple[Scope, Bundle]]) -> "Shared":
        first: dict[Key, AnalysisTemplate] = {}
        disputed = set()
        for scope, bundle in sources:
            for key, each in bundle.templates.items():
                if scope.namespace_refusal(key):
                    continue
                if first.setdefault(key, each).spec != each.spec:
                    disputed.add(key)
        return cls({key: first[key] for key in first.keys() - disputed}, frozenset(disputed))

    def with_own(self, templates: Templates) -> "Shared":
        return Shared({**self.templates, **templates}, self.disputed.difference(templates))
