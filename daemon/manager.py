"""The daemon's parts, joined: which sources are served, and what runs when."""

import secrets
import shutil
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import structlog

from daemon.cluster import crds
from daemon.cluster.cache import Cache, Scope
from daemon.cluster.client import Client
from daemon.cluster.fights import Fights
from daemon.cluster.leases import Leases
from daemon.cluster.others import OtherClusters
from daemon.cluster.witness_clients import WitnessClients
from daemon.cluster.writer import Writer
from daemon.reconcilers import objects
from daemon.reconcilers.events import Events
from daemon.reconcilers.measurements import Measurements
from daemon.reconcilers.requests import PolicyRequests
from daemon.reconcilers.rollout import RolloutReconciler
from daemon.reconcilers.source import Source, SourceDeps, SourceReconciler
from daemon.reconcilers.urgent import HeadStarts
from daemon.reconcilers.witnesses import WitnessPoller
from daemon.runtime.scheduler import Scheduler
from daemon.runtime.workqueue import Flow, Retry, WorkQueue
from daemon.settings import Settings
from daemon.sources.cluster import Cluster
from daemon.sources.loader import Loader
from daemon.sources.repository import Repository
from daemon.sources.settings import SourceSettings
from plans.context.plan import Change
from plans.errors import ApiError, Conflict, Forbidden
from plans.manifests.flagger.settings import FlaggerSettings
from plans.objects import ROLLOUT_STATE, SOURCE_STATE, Key
from plans.state.source import SourceStatus
from plans.sync.scope import Scope as SourceScope
from plans.sync.status import gone, new_state
from plans.sync.templates import SharedTemplates
from routers.witnesses import registry as witnesses

_WORKERS = 8
_SOURCES_AT_ONCE = 16
_STOP_SECONDS = 1.0

log = structlog.get_logger()


def _triggers(settings: Settings) -> dict[str, Callable[[], Any]]:
    return {each.name: each.trigger for each in settings.sources}


class Manager:
    def __init__(self, settings: Settings, client: Client, workdir: Path) -> None:
        self.settings = settings
        self.client = client
        self.namespace = settings.namespace or client.namespace
        self.clients = WitnessClients(client, self.namespace)
        # Told, in the source's thread, whenever its status has been brought up to date.
        self.sync_listeners: list[Callable[[SourceReconciler], None]] = []
        # Told when `settings` and `sources` have been replaced.
        self.settings_listeners: list[Callable[[], None]] = []
        # What of the settings file is not in effect.
        self.settings_problem: str | None = None
        self._workdir = workdir
        self.cache = Cache(client, settings.watched_namespaces is not None, self._wake)
        self.queue = WorkQueue[Key]("worker", self._reconcile, _WORKERS, self._flow_of)
        # Each source and each scope is a flow, so a fetch or a list that hangs holds up no other.
        self._syncs = WorkQueue[str]("sync", self._sync, _SOURCES_AT_ONCE, Flow)
        # Apart from the syncs, so that a Lease that is gained waits for no fetch.
        self._handovers = WorkQueue[str]("handover", self._hand_over, _SOURCES_AT_ONCE, Flow)
        self._relists = WorkQueue[Scope]("relist", self._relist, flow_of=Flow)
        self._measurements = Measurements(client, settings.providers, self._wake)
        clusters = OtherClusters(settings.clusters, self.clients.secret)
        requests = PolicyRequests(client, settings.providers, clusters, self._wake)
        clock, events = partial(datetime.now, UTC), Events(client)
        self.rollouts = RolloutReconciler(
            self._poller(settings), self._measurements, requests, clock, self._wake
        )
        self.rollouts.listeners.append(events)

        shared = self.cache, self.queue, self._relists, self.rollouts, events
        self._deps = SourceDeps(
            self.namespace, *shared, self._templates, self._share, lambda: self.settings_problem
        )
        # It is replaced whole.
        self.sources = {
            each.name: self._source(each, settings.flagger) for each in settings.sources
        }
        self.leases = Leases(
            client,
            self.namespace,
            list(self.sources),
            settings.lease_duration,
            self._lease_changed,
            self._syncs.add,
        )
        self._scheduler = Scheduler(_triggers(settings), self._ask)
        self._head_starts = HeadStarts(client, self.queue)
        # It guards the three below.
        self._lock = threading.Lock()
        # Sources that are held and whose states have been listed since, in the order of names.
        self._served: dict[str, SourceReconciler] = {}
        self._lease_changes = Counter[str]()
        # Syncs that are asked for, and whether each is to be thorough.
        self._asked: dict[str, bool] = {}

    def _poller(self, settings: Settings) -> WitnessPoller:
        panel = witnesses.build(settings.witnesses, self.clients)
        return WitnessPoller(panel, self.cache.view(), settings.settle_time, self._wake)

    def _source(self, settings: SourceSettings, flagger: FlaggerSettings | None) -> Source:
        cluster = Cluster(self.client, settings, self.namespace)
        # A folder each, since the source that this one replaces may still be fetching.
        folder = Path(tempfile.mkdtemp(dir=self._workdir))
        repository = Repository(settings, folder, self.clients.secret, cluster)
        writer = Writer(
            self.client.limited(before_retry=partial(self._require_lease, settings)),
            self.cache,
            partial(self._permit, settings),
            Fights(self.client, partial(self._syncs.add, settings.name)),
        )
        source = Source(settings, Loader(settings, repository, flagger), writer, self._deps)
        weakref.finalize(repository, shutil.rmtree, folder, ignore_errors=True)
        return source

    def start(self) -> None:
        crds.install(self.client)
        self._scheduler.start()
        self.leases.start()

    def configure(self, settings: Settings) -> None:
        """A source that has changed starts afresh, as after a handover. The others carry on."""
        before, former, poller = self.settings, self.sources, self.rollouts.poller
        # What can fail comes first, so that it changes nothing.
        same = settings.sources if settings.flagger == before.flagger else ()
        kept = {name: each for name, each in former.items() if each.settings in same}
        sources = {
            each.name: kept.get(each.name) or self._source(each, settings.flagger)
            for each in settings.sources
        }
        if (settings.witnesses, settings.settle_time) != (before.witnesses, before.settle_time):
            self.rollouts.poller = self._poller(settings)
            poller.stop()

        self._measurements.configure(settings.providers)
        self.rollouts.requests.providers = settings.providers
        self.rollouts.requests.clusters = OtherClusters(settings.clusters, self.clients.secret)
        with self._lock:
            self.settings, self.sources = settings, sources
            self._served = {name: each for name, each in self._served.items() if name in kept}
        self.leases.sources = list(sources)
        if (settings.watched_namespaces is None) != (before.watched_namespaces is None):
            self.cache.rescope(settings.watched_namespaces is not None)
        for name in former.keys() - kept.keys():
            former[name].loader.repository.close()
        self._scheduler.update(_triggers(settings), sources.keys() - kept.keys())
        for listener in self.settings_listeners:
            listener()
        # Those of a source that has left get a last pass, which withdraws their questions.
        for key in self.cache.readers():
            self._wake(key)
        for name in former.keys() | sources.keys():
            self._handovers.add(name)

    def report_settings(self, problem: str | None) -> None:
        if problem != self.settings_problem:
            self.settings_problem = problem
            for name in self.sources:
                self._syncs.add(name)

    def stop(self) -> None:
        """Nothing needs saving. The leases are handed over unless a write may be in flight."""
        self._scheduler.stop()
        self._handovers.stop()
        self._relists.stop()
        for source in self.sources.values():
            source.loader.repository.close()
        if all([self.queue.stop(_STOP_SECONDS), self._syncs.stop(_STOP_SECONDS)]):
            self.leases.stop()

    def request_sync(self, name: str) -> None:
        """Sync a source at once, on whichever replica serves it."""
        if self.leases.holds(name):
            self._ask(name, thorough=True)
        else:
            request = {"spec": {"syncRequest": secrets.token_hex(8)}}
            self.client.patch(SOURCE_STATE.key(self.namespace, name), request)

    def _ask(self, name: str, thorough: bool = False) -> None:
        self._note_asked(name, thorough)
        self._syncs.add(name)

    def _note_asked(self, name: str, thorough: bool) -> None:
        with self._lock:
            self._asked[name] = thorough or self._asked.get(name, False)

    def _wake(self, key: Key) -> None:
        if key.kind == SOURCE_STATE:
            self._syncs.add(key.name)
        else:
            self.queue.add(key)

    def _serving(self) -> list[SourceReconciler]:
        with self._lock:
            return list(self._served.values())

    def _flow_of(self, key: Key) -> Flow:
        return objects.flow_of(key, self._serving(), self.cache)

    def _require_lease(self, settings: SourceSettings) -> None:
        """A pass that began under former settings writes nothing more."""
        source = self.sources.get(name := settings.name)
        if source is None or source.settings is not settings or not self.leases.holds(name):
            raise Conflict(f"this replica no longer serves source {name}")

    def _permit(self, settings: SourceSettings, key: Key) -> None:
        self._require_lease(settings)
        is_own = key == SOURCE_STATE.key(self.namespace, settings.name)
        if not is_own and (refusal := SourceScope(settings, self.namespace).namespace_refusal(key)):
            raise Forbidden(f"{key}: {refusal}")

    def _lease_changed(self, name: str, held: bool) -> None:
        with self._lock:
            self._served.pop(name, None)
            self._lease_changes[name] += 1
        self._handovers.add(name)

    def _hand_over(self, name: str) -> None:
        """Either way each Rollout gets a pass: to carry on before Git has answered, or to stop."""
        source = self.sources.get(name)
        held = source if self.leases.holds(name) else None
        try:
            if held:
                self._head_starts.give(held)
                self._serve(held)
            for key in source.states() if source else ():
                self.queue.add(key)
            for namespace in self._around(held) if held else ():
                with suppress(ApiError):
                    self.cache.informer(ROLLOUT_STATE, namespace)
        except ApiError as error:
            log.warning("cannot list the states", source=name, error=str(error))
            raise Retry from error
        if not held:
            self.cache.unsubscribe(SOURCE_STATE.key(self.namespace, name))
            kept = (self._around(each) for n, each in self.sources.items() if self.leases.holds(n))
            self.cache.keep_only({self.namespace}.union(*kept))

    def _repeat_handovers(self, changes_before: Counter[str]) -> None:
        """Work that outlasts a Lease may have cached that source's namespaces again."""
        for name in self._lease_changes.copy() - changes_before:
            if not self.leases.holds(name):
                self._handovers.add(name)

    def _around(self, source: Source) -> set[str]:
        """The namespaces whose Rollouts may claim a route that this source's may claim too."""
        reaches = (set(each.namespaces) for each in self.sources.values())
        return set().union(*(each for each in reaches if each.intersection(source.namespaces)))

    def _serve(self, source: Source) -> None:
        """Only the states must be fresh first: a write to a stale copy of the rest is refused."""
        name = source.settings.name
        with self._lock:
            changes = self._lease_changes[name]
        scopes = [source.key[:2], *((ROLLOUT_STATE, each) for each in source.namespaces)]
        for informer in {self.cache.informer(*at) for at in scopes if self.cache.watches(*at)}:
            if informer:
                informer.refresh()
        with self._lock:
            if changes == self._lease_changes[name] and source is self.sources.get(name):
                self._served.setdefault(name, SourceReconciler(source))
                self._served = dict(sorted(self._served.items()))
        for scope in self.cache.scopes():
            self._relists.add(scope)
        self._ask(name, thorough=True)

    def _relist(self, scope: Scope) -> None:
        try:
            self.cache.relist(scope)
        except ApiError as error:
            raise Retry from error

    def _sync(self, name: str) -> datetime | None:
        with self._lock:
            source = self.sources.get(name)
            asked, reconciler = self._asked.pop(name, None), self._served.get(name)
            changes = self._lease_changes.copy()
        if source is None:
            self._mark_gone(name)
            return None
        if reconciler is None or not self.leases.holds(name):
            # Another source's Rollouts may use this one's analysis templates.
            if asked is not None and len(self.sources) > 1:
                source.read()
            return None
        view = self.cache.view(source.key)
        try:
            if (state := view.get(source.key)) is None:
                crds.install(self.client)
                state = source.writer.apply(Change(None, new_state(source.key))) or {}
            if reconciler.reconcile(state, asked, view):
                for listener in self.sync_listeners:
                    listener(reconciler)
            return reconciler.wake_at
        except (ApiError, Conflict) as error:
            log.warning("cannot sync", source=name, error=str(error))
            self._note_asked(name, thorough=True)
            raise Retry from error
        finally:
            view.close()
            self._repeat_handovers(changes)

    def _mark_gone(self, name: str) -> None:
        """Only once its Lease has lapsed, since another replica's settings may still have it."""
        key = SOURCE_STATE.key(self.namespace, name)
        try:
            if name in self.leases.abandoned and (state := self.cache.fetch(key)):
                before = SourceStatus.of(state)
                if (status := gone(before, datetime.now(UTC))) != before:
                    change = Change(state, state | {"status": status.to_obj()})
                    Writer(self.client, self.cache, lambda _: None).apply(change, "status")
                    log.warning("gone from the settings", source=name)
        except (ApiError, Conflict) as error:
            log.warning("cannot mark it as gone", source=name, error=str(error))
            raise Retry from error

    def _templates(self) -> SharedTemplates:
        return SharedTemplates.among(
            (source.scope, source.loader.bundle) for source in self.sources.values()
        )

    def _share(self) -> None:
        for each in self._serving() if len(self.sources) > 1 else ():
            self._ask(each.source.settings.name)

    def _reconcile(self, key: Key) -> datetime | None:
        changes = self._lease_changes.copy()
        served, cache = self._head_starts.take(key) or (self._serving(), self.cache)
        view = cache.view(key)
        try:
            if key.kind == ROLLOUT_STATE:
                return objects.reconcile_rollout(key, served, view, self.rollouts)
            return objects.reconcile_object(key, served, view, cache)
        except (ApiError, Conflict, Forbidden) as error:
            if not isinstance(error, Conflict):
                log.warning("cannot reconcile", object=str(key), error=str(error))
            if isinstance(error, ApiError) and (error.status, key.kind) == (404, ROLLOUT_STATE):
                with suppress(ApiError):
                    crds.install(self.client, wait=False)
            raise Retry from error
        finally:
            view.close()
            self._repeat_handovers(changes)
