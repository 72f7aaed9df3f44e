"""The job for a kustomization: the files it refers to, each checked to be in the repository."""

import posixpath
import re
from collections.abc import Iterator

import yaml

from daemon.sources import SourceError
from daemon.sources.rendering.job import Job
from daemon.sources.rendering.nodes import parse, texts
from daemon.sources.selection import KUSTOMIZATIONS
from daemon.sources.tree import Entry, Tree, check_sizes, printable

MAX_FOLDERS = 1000

_BASES = ("resources", "bases", "components")
_PLUGINS = ("generators", "transformers", "validators")
_GENERATED = ("files", "envs", "env")
_FILES = (
    *("crds", "configurations", "openapi.path", "replacements.path"),
    *("patches.path", "patchesjson6902.path", "patchesstrategicmerge"),
    *(f"{kind}generator.{field}" for kind in ("configmap", "secret") for field in _GENERATED),
)
_PLUGIN_FILES = ("path", "paths", "targetfilepath", "replacements.path", *_GENERATED)
_REMOTE = re.compile(r"[a-z][a-z0-9+.-]*:/|git::|[\w.-]+@[^/:]+[/:]|github\.com[/:]", re.IGNORECASE)


def kustomize_job(tree: Tree, folder: Entry) -> Job:
    inputs = _Inputs(tree)
    inputs.gather(folder.path)
    return Job(("kustomize", "build", "."), folder.path, frozenset(inputs.files.items()))


class _Inputs:
    """kustomize cannot be told to stay offline, so every reference is followed here first."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.files: dict[str, Entry] = {}

    def gather(self, top: str) -> None:
        folders = [top]
        for folder in folders:
            for name in KUSTOMIZATIONS:
                path = posixpath.join(folder, name)
                if (entry := self._tree.find(path)) and entry.kind == "file":
                    self.files[path] = entry
                    folders += sorted(set(self._follow(path)) - set(folders))
            if len(folders) > MAX_FOLDERS:
                raise SourceError(f"a kustomization refers to more than {MAX_FOLDERS} folders")

    def _follow(self, owner: str) -> Iterator[str]:
        """Adds the files that a kustomization names, and yields the folders."""
        documents = self._parse(owner)
        if texts(documents, "helmcharts.name"):
            raise SourceError(f"{printable(owner)}: helmCharts is not rendered; commit the chart")
        for reference in _references(documents, _BASES):
            if (path := self._add(owner, reference)) not in self.files:
                yield path
        named = list(_references(documents, _FILES))
        for plugin in _references(documents, _PLUGINS):
            named += _references(self._plugin(owner, plugin), _PLUGIN_FILES)
        for reference in named:
            if _REMOTE.match(reference) or not _is_inline(reference):
                self._add(owner, reference)

    def _plugin(self, owner: str, reference: str) -> list[yaml.Node]:
        if _is_inline(reference) and not _REMOTE.match(reference):
            documents = parse(reference, printable(owner))
        elif (path := self._add(owner, reference)) in self.files:
            documents = self._parse(path)
        else:
            raise SourceError(f"{printable(owner)}: name the files in {reference}, not the folder")
        if set(texts(documents, "apiversion")) - {"builtin"} or texts(documents, "items.kind"):
            raise SourceError(f"{printable(owner)}: plugins are not run, only apiVersion: builtin")
        return documents

    def _add(self, owner: str, reference: str) -> str:
        shown = printable(owner)
        if _REMOTE.match(reference):  # not quoted, since a URL may hold a credential
            raise SourceError(f"{shown}: remote bases and files are not fetched; commit a copy")
        folder = posixpath.dirname(owner)
        path = posixpath.normpath(posixpath.join(folder, reference))
        if path.partition("/")[0] in ("", ".."):
            raise SourceError(f"{shown}: {reference} leads outside the repository")
        entry = self._tree.find(path)
        if entry != self._tree.find(posixpath.join(folder, reference)):
            # The copy has no links, so there `..` would lead somewhere else.
            raise SourceError(f"{shown}: {reference} leaves a linked folder; name its target")
        if entry is None:
            raise SourceError(f"{shown}: {reference} does not exist")
        if entry.kind == "file":
            self.files[path] = entry
        elif not self._tree.children(entry).keys() & KUSTOMIZATIONS:
            raise SourceError(f"{shown}: folder {reference} has no kustomization.yaml")
        return "" if path == "." else path

    def _parse(self, path: str) -> list[yaml.Node]:
        check_sizes([self.files[path]])
        return parse(self._tree.read(self.files[path]), printable(path))


def _references(documents: list[yaml.Node], fields: tuple[str, ...]) -> Iterator[str]:
    for field in fields:
        for text in texts(documents, field):
            yield text.split("=", 1)[-1] if field.endswith("files") else text  # KEY=PATH


def _is_inline(reference: str) -> bool:
    return ": " in reference or "\n" in reference or reference.startswith("{")
