"""A source of kustomize and Helm apps: rendered from a cold start, and changed in one app."""

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from daemon.sources.programs import locate
from tests.bench.figures import OURS
from tests.bench.manifests import fleet

_COMMANDS = {"kustomize": ("build", "."), "helm": ("template", "release", ".")}


class Timing(NamedTuple):
    bare: float
    cold: float
    change: float
    renders: int


def cold_start(bench):
    apps = fleet(bench.scaled(200, least=2), replicas=0, router=None)
    runs = bench.compare(lambda _: _measure(bench, apps))
    ratio = runs.of(lambda run: run.cold / run.bare)
    yield runs.of(lambda run: run.cold).row(f"{len(apps)} apps, from a cold start", "{:.1f} s")
    work = "The same, against the bare renders"
    yield ratio.row(work, "{:.2f} times", "at most 1.25 times", ratio.median() <= 1.25)
    change, renders = runs.of(lambda run: run.change), max(run.renders for run in runs[OURS])
    yield change.row(
        f"One of them changes, with {renders} rendered",
        "{:.2f} s",
        "only it is rendered, within 0.5 s",
        renders == 1 and change.median() <= 0.5,
    )


def _measure(bench, apps):
    programs = Path(tempfile.mkdtemp(dir=bench.folder))
    calls = _count_calls(programs)
    with bench.stage(env={"PATH": f"{programs}:{os.environ['PATH']}"}) as (product, _, _):
        product.files_of = lambda app: _files(app, _program_of(app, apps))
        product.deploy(apps)
        product.process.stop(signal.SIGTERM)

        began = time.time()
        for app in apps:
            program, folder = _program_of(app, apps), product.repository.path / app.name
            command = [programs / program, *_COMMANDS[program]]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        bare = time.time() - began

        began = product.ask()
        product.daemon.start()
        with bench.profiling(product):
            product.wait_for_sync()
        cold = product.writes(began)[-1].answered - began

        before, changed = calls(), apps[-1].next()
        began = product.update([changed])
        product.reach([changed])
        first = next(each for each in product.writes(began) if each.name == changed.name)
        return Timing(bare, cold, first.answered - began, calls() - before)


def _count_calls(folder):
    """Put the programs there, behind scripts that note each call."""
    log = folder / "calls"
    log.touch()
    for name in _COMMANDS:
        (folder / name).write_text(f'#!/bin/sh\necho >> "{log}"\nexec "{locate(name)}" "$@"\n')
        (folder / name).chmod(0o755)
    return lambda: log.stat().st_size


def _program_of(app, apps):
    return "kustomize" if app.name in {each.name for each in apps[::2]} else "helm"


def _files(app, program):
    rollout, image = app.rollout(), app.image.rpartition(":")[0]
    (container,) = rollout["spec"]["template"]["spec"]["containers"]
    if program == "kustomize":
        container["image"] = image
        tag = {"name": image, "newTag": f"v{app.version}"}
        files = {
            "kustomization.yaml": [{"resources": ["rollout.yaml"], "images": [tag]}],
            "rollout.yaml": [rollout],
        }
    else:
        container["image"] = "{{ .Values.image }}"
        files = {
            "Chart.yaml": [{"apiVersion": "v2", "name": app.name, "version": "1.0.0"}],
            "values.yaml": [{"image": app.image}],
            "templates/rollout.yaml": [rollout],
        }
    return {f"{app.name}/{name}": content for name, content in files.items()}
