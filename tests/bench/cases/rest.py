"""A thousand Rollouts at rest: left alone, watched, changed in one file, and restarted."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import urllib3

from tests.bench.bench import LAGGING
from tests.bench.cases.restarts import PAUSING, abort_row, time_cold_abort
from tests.bench.figures import OURS, PEER, Row, Runs
from tests.bench.manifests import fleet, policies
from tests.bench.observing import wait_for_drain

_INTERVAL, _VIEWERS = 30, 10
_FILES_PARSED = "weighbridge_source_files_parsed_total"


def at_rest(bench):
    apps, window = fleet(bench.scaled(1000)), bench.scaled(3) * _INTERVAL
    with ExitStack() as stack:
        ours = stack.enter_context(bench.stage(throttle=LAGGING)).product
        ours.repository.commit({"policies.yaml": policies(apps)})
        ours.deploy([*apps, PAUSING])
        deployed = ours.usage().resident_mib
        if bench.peer:
            # It never asks a router.
            peer = stack.enter_context(bench.stage(PEER)).product
            peer.deploy(apps)

        def measure(contender):
            if contender == OURS:
                return _ours(bench, ours, apps, window)
            return _peers(bench, peer, window)

        runs = bench.compare(measure, PEER)
    yield from _rows(runs, len(apps), window, deployed)


def _rows(runs, size, window, deployed):
    work = f"{size:,} Rollouts at rest for {window} s"
    writes, core = runs.of(lambda run: run.writes), runs.of(lambda run: run.core)
    mib = runs.of(lambda run: run.mib)
    yield writes.row(f"{work}: writes", "{:g}", "0", not any(writes[OURS]))
    yield core.row("The same: CPU", "{:.2%} of a core", "under 2%", core.median() < 0.02)
    is_small = mib.median() <= 200 and mib.at_most(1, PEER)
    yield mib.row("The same: memory", "{:.0f} MiB", "at most 200 MiB, and the peer's", is_small)
    work = "The same, in the process that deployed them"
    yield Row(work, f"{deployed:.0f} MiB", target="at most 200 MiB", met=deployed <= 200)

    runs = Runs({OURS: runs[OURS]})
    watched = runs.of(lambda run: run.watched)
    work = f"The dashboard's first page, with {_VIEWERS} viewers"
    yield watched.row(work, "{:.1%} of a core", "under 5%", watched.median() < 0.05)
    parsed, others = map(max, zip(*(run.one_file for run in runs[OURS]), strict=True))
    yield Row(
        f"One file changed among {size:,}",
        f"{parsed:g} parsed, and {others} writes for other Rollouts",
        target="only that file, and only its Rollouts",
        met=(parsed, others) == (1, 0),
    )
    yield abort_row([run.abort for run in runs[OURS]], size, 2)


def _ours(bench, product, apps, window):
    abort = time_cold_abort(product)
    product.ask()
    product.wait_for_sync()
    wait_for_drain(product.client, PAUSING)
    product.wait_for_quiet()
    with bench.profiling(product):
        result = _observe(product, lambda: time.sleep(window))
    with bench.profiling(product, "dashboard"):
        result.watched = _observe(product, lambda: _watch(product, len(apps) + 1)).core
    result.abort, result.one_file = abort, _change_one_file(product, apps)
    return result


def _peers(bench, product, window):
    product.process.stop()
    product.start()
    # After a start it looks at every Rollout, and writes to some.
    settling = bench.scaled(20, least=3)
    time.sleep(settling)
    product.wait_for_quiet(settling)
    return _observe(product, lambda: time.sleep(window))


def _observe(product, meanwhile):
    began, before = time.time(), product.usage()
    meanwhile()
    after = product.usage()
    core = (after.cpu_seconds - before.cpu_seconds) / (time.time() - began)
    writes = len(product.writes(since=began))
    return SimpleNamespace(writes=writes, core=core, mib=after.resident_mib)


def _watch(product, size):
    """Like the page, each viewer asks again a second after its last answer."""
    until = time.monotonic() + 2 * _INTERVAL

    def view(viewer):
        time.sleep(viewer / _VIEWERS)
        while time.monotonic() < until:
            reply = urllib3.request("GET", f"{product.url}/api/overview")
            assert len(reply.json()["rollouts"]) == size
            time.sleep(1)

    with ThreadPoolExecutor(_VIEWERS) as pool:
        list(pool.map(view, range(_VIEWERS)))


def _change_one_file(product, apps):
    """The files parsed, and the writes for other Rollouts."""
    changed = apps[-1] = apps[-1].next()
    parsed = product.metric(_FILES_PARSED)
    began = product.update([changed])
    product.reach([changed])
    product.wait_for_sync()
    wait_for_drain(product.client, changed)
    product.wait_for_quiet()
    names = (each.name for each in product.writes(began) if each.resource != "sourcestates")
    others = sum(not f"{name}-".startswith(f"{changed.name}-") for name in names)
    return product.metric(_FILES_PARSED) - parsed, others
