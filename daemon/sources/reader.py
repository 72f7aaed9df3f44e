"""From a tree to its apps and their manifest files, doing no work twice."""

import math
import posixpath
import re
import time
from dataclasses import replace

from daemon.credentials import Secrets
from daemon.sources import Contents, File, SourceError
from daemon.sources.app_settings import AppSettings, settings_of
from daemon.sources.children import Children, Interrupted
from daemon.sources.cluster import Cluster
from daemon.sources.plaintext import Decrypter, check_hidden
from daemon.sources.remotes.remotes import Remotes
from daemon.sources.rendering.charts import field_of
from daemon.sources.rendering.helm import helm_job
from daemon.sources.rendering.job import Job
from daemon.sources.rendering.kustomize import kustomize_job
from daemon.sources.rendering.overlays import bases_among, likely_bases
from daemon.sources.rendering.renderer import Renderer, Request
from daemon.sources.selection import APP_SETTINGS, CHART, KUSTOMIZATIONS, Folder, select
from daemon.sources.settings import SourceSettings
from daemon.sources.tree import Entry, Tree, check_sizes, printable
from plans.manifests.apps import PLAIN, App, digest_of

_MANIFEST = re.compile(rb'(?m)(^|")kind"?\s*:')
_Read = tuple[dict[str, File], App]


class _Found:
    """An app, as far as it is known before anything is rendered."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self.path = folder, folder.entry.path
        self.settings: AppSettings | None = None
        self.job: Job | None = None
        self.error: str | None = None
        self.is_library = False

    def request(self, name: str) -> Request | None:
        return self.job and Request(self.job, printable(name), self.folder.marker or APP_SETTINGS)

    def is_app(self, bases: set[str]) -> bool:
        """A base is one only if it has settings of its own."""
        return not self.is_library and (self.folder.is_configured or self.path not in bases)


class Reader:
    def __init__(
        self,
        settings: SourceSettings,
        children: Children,
        secrets: Secrets,
        cluster: Cluster | None = None,
    ) -> None:
        self._settings, self._children = settings, children
        self._remotes = Remotes(settings, secrets, children)
        self._decrypter = Decrypter(settings.decryption, secrets, children)
        self._renderer = Renderer(children, self._decrypter, cluster)
        self._blobs: dict[str, bytes] = {}
        self._uses: dict[str, set[str]] = {}
        self._failed = False

    def is_stale(self) -> bool:
        """Whether the tree that was read last may now give something else."""
        is_due = time.monotonic() >= self._remotes.due_at
        return self._failed or is_due or self._renderer.cluster_has_changed()

    def read(self, tree: Tree, path: str, shown_as: str) -> Contents:
        """The manifests at `path`, with keys that start with `shown_as`."""
        top = tree.find(path)
        if top is None:
            raise SourceError(f"path {shown_as} does not exist")
        folders = select(tree, top, self._settings.include, self._settings.exclude)
        self._failed, self._remotes.due_at = True, math.inf
        self._decrypter.forget_unused()
        self._renderer.begin({each.entry.path for each in folders.values()})
        try:
            found = {name: self._find(tree, path, name, each) for name, each in folders.items()}
        finally:
            self._remotes.forget_reading()
        plain = [entry for each in folders.values() for entry in each.files.values()]
        self._blobs = {each.id: self._blobs[each.id] for each in plain if each.id in self._blobs}
        if self._settings.helm.values_files and not any(map(_may_be_chart, found.values())):
            raise SourceError("helm.valuesFiles is set, but the path holds no Chart.yaml")

        def shown(name: str) -> str:
            return printable(posixpath.normpath(posixpath.join(shown_as, name)))

        root = found.get("")
        top_name = "." if root and (root.folder.marker or root.job) else PLAIN
        files: dict[str, File] = {}
        apps: dict[str, App] = {}
        for name, (own, app) in self._read_apps(tree, path, found).items():
            files |= own
            apps[printable(name) or top_name] = replace(
                app,
                path=shown(name),
                files=tuple(map(shown, own)),
                depends_on=tuple(top_name if on == "." else on for on in app.depends_on),
            )
        if self._children.closed:
            raise Interrupted("the source is closed")
        self._failed = any(app.error for app in apps.values())
        if not (files or self._failed):
            where = f"path {shown_as}" if shown_as else "the repository"
            raise SourceError(f"{where} holds no manifests (.yaml, .yml or .json)")
        return Contents({shown(name): files[name] for name in sorted(files)}, apps)

    def _find(self, tree: Tree, top: str, name: str, folder: Folder) -> _Found:
        found, entry = _Found(folder), folder.entry
        try:
            settings = found.settings = settings_of(tree, entry, self._settings)
            if (
                settings.given.helm
                and folder.marker != CHART
                and (folder.marker or not settings.chart)
            ):
                raise SourceError(f"{APP_SETTINGS} has helm settings, but the folder is no chart")
            if folder.marker in KUSTOMIZATIONS:
                found.job = kustomize_job(tree, entry, self._remotes)
            elif folder.marker and field_of(tree, entry, "type") == "library":
                found.is_library = True
            elif folder.marker or settings.chart:
                found.job = helm_job(tree, entry, settings, self._remotes)
            if found.job:
                inputs = found.job.inputs
                inputs.origins |= tree.behind(
                    posixpath.join(top, name, folder.marker or APP_SETTINGS)
                )
                if file := tree.find(APP_SETTINGS, entry):
                    inputs.add(posixpath.join(entry.path, APP_SETTINGS), tree, file)
        except SourceError as error:
            found.error = str(error)
        return found

    def _read_apps(self, tree: Tree, top: str, found: dict[str, _Found]) -> dict[str, _Read]:
        """A broken overlay keeps its bases, which would otherwise be applied as they are."""
        uses = {each.path: each.job.inputs.bases for each in found.values() if each.job}
        bases = bases_among(uses)
        apps = [(name, each) for name, each in sorted(found.items()) if each.is_app(bases)]
        requests = (each.request(name) for name, each in apps if not each.error)
        self._renderer.prepare([*filter(None, requests)])
        read = {
            name: self._read_app(tree, top, name, each, bases)
            for name, each in apps
            if each.folder.marker
        }
        rendered = {each.path for each in found.values() if each.folder.marker}
        for each in (found[name] for name, (_, app) in read.items() if app.error):
            likely = likely_bases(tree, each.folder.entry, rendered)
            uses[each.path] = likely.union(uses.get(each.path, ()), self._uses.get(each.path, ()))
        self._uses, bases = uses, bases_among(uses)
        return {
            name: read.get(name) or self._read_app(tree, top, name, each, bases)
            for name, each in sorted(found.items())
            if not each.folder.marker or (name in read and each.is_app(bases))
        }

    def _read_app(self, tree: Tree, top: str, name: str, found: _Found, bases: set[str]) -> _Read:
        if found.error or not found.settings:
            return {}, App(error=found.error)
        folder, job, given = found.folder, found.job, found.settings.given
        others = (
            posixpath.normpath(posixpath.join(printable(name), on)) for on in given.depends_on
        )
        app = App(namespace=given.namespace, depends_on=tuple(others))
        # Beside a remote chart, what is not one of its values files is a manifest.
        entries = {
            path: entry
            for path, entry in folder.files.items()
            if entry.path not in bases and not (job and entry.path in job.inputs.files)
        }
        try:
            files = self._plain(tree, top, entries)
            ids = [(path, tree.content_id(entry)) for path, entry in entries.items()]
            if folder.is_configured and (file := tree.find(APP_SETTINGS, folder.entry)):
                ids.append((APP_SETTINGS, tree.content_id(file)))
            if (request := found.request(name)) is None:
                return files, replace(app, digest=digest_of(ids))
            job = request.job
            rendered, warnings = self._renderer.render(request, found.settings.namespace)
        except SourceError as error:
            return {}, replace(app, error=str(error))
        if job.program == "helm":  # the source's settings choose among the same files
            ids.append(("helm", ascii((found.settings.release_name, found.settings.values_files))))
        digest = digest_of([*ids, ("", job.digest)])
        return files | rendered, replace(app, digest=digest, warnings=warnings)

    def _plain(self, tree: Tree, top: str, entries: dict[str, Entry]) -> dict[str, File]:
        check_sizes(entries.values())
        for entry in entries.values():
            if entry.id not in self._blobs:
                self._blobs[entry.id] = tree.read(entry)
        committed = {name: self._blobs[entry.id] for name, entry in entries.items()}
        opened = {}
        if self._settings.decryption:  # otherwise each encrypted object is refused by itself
            manifests = {name: data for name, data in committed.items() if _MANIFEST.search(data)}
            opened = self._decrypter.open(manifests)
        files = {
            name: File(
                entry.id,
                opened.get(name, committed[name]),
                tree.behind(posixpath.join(top, name).rstrip("/"), entry),
            )
            for name, entry in entries.items()
        }
        check_hidden({name: files[name] for name in opened}, opened, committed.values())
        return files


def _may_be_chart(found: _Found) -> bool:
    if found.folder.marker:
        return found.folder.marker == CHART
    return bool(found.job or found.error)
