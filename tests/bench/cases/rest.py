"""A thousand Rollouts at rest: left alone, watched, changed in one file, and restarted."""

import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import urllib3

from tests.bench.bench import LAGGING
from tests.bench.cases.restarts import abort_row, time_cold_abort
from tests.bench.figures import OURS, PEER
from tests.bench.manifests import fleet, policies

_INTERVAL, _VIEWERS = 30, 10
_FILES_PARSED = "weighbridge_source_files_parsed_total"


def at_rest(bench):
    apps, window = fleet(bench.scaled(1000)), bench.scaled(3) * _INTERVAL

    def measure(contender):
        return (_ours if contender == OURS else _peers)(bench, apps, window)

    runs = bench.compare(measure, PEER)
    work = f"{len(apps):,} Rollouts at rest for {window} s"
    writes, core = runs.of(lambda run: run.writes), runs.of(lambda run: run.core)
    mib = runs.of(lambda run: run.mib)
    yield writes.row(f"{work}: writes", "{:g}", "0", not any(writes[OURS]))
    yield core.row("The same: CPU", "{:.2%} of a core", "under 2%", core.median() < 0.02)
    is_small = mib.median() <= 200 and mib.at_most(1, PEER)
    yield mib.row("The same: memory", "{:.0f} MiB", "at most 200 MiB, and the peer's", is_small)

    runs.pop(PEER, None)
    watched = runs.of(lambda run: run.watched)
    work = f"The dashboard's first page, with {_VIEWERS} viewers"
    yield watched.row(work, "{:.1%} of a core", "under 5%", watched.median() < 0.05)
    changes = runs.of(lambda run: run.one_file)
    yield changes.text_row(
        f"One file changed among {len(apps):,}",
        lambda each: "at most {:g} parsed, and {} writes for other Rollouts".format(
            *map(max, zip(*each, strict=True))
        ),
        "only that file, and only its Rollouts",
        set(changes[OURS]) == {(1, 0)},
    )
    yield abort_row(runs.of(lambda run: run.abort)[OURS], len(apps), 2)


def _ours(bench, apps, window):
    with bench.stage(throttle=LAGGING) as (product, _, _):
        product.repository.commit({"policies.yaml": policies(apps)})
        product.deploy(apps)
        product.wait_for_sync()
        with bench.profiling(product):
            result = _observe(product, lambda: time.sleep(window))
        with bench.profiling(product, "dashboard"):
            result.watched = _observe(product, lambda: _watch(product, len(apps))).core
        result.one_file = _change_one_file(product, apps)
        result.abort = time_cold_abort(product)
    return result


def _peers(bench, apps, window):
    # It never asks a router. A new process has none of the garbage that deploying leaves.
    with bench.stage(PEER) as (product, _, _):
        product.deploy(apps)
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
    changed, parsed = apps[len(apps) // 2].next(), product.metric(_FILES_PARSED)
    began = product.update([changed])
    product.reach([changed])
    product.wait_for_sync()
    product.wait_for_quiet()
    names = (each.name for each in product.writes(began) if each.resource != "sourcestates")
    others = sum(not f"{name}-".startswith(f"{changed.name}-") for name in names)
    return product.metric(_FILES_PARSED) - parsed, others
