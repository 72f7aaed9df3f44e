"""How long the command line takes to answer."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import yaml

from tests.bench.figures import Row
from tests.bench.manifests import App


def start_up(bench):
    file = bench.folder / "shop.yaml"
    file.write_text(yaml.safe_dump_all(App().objects()))
    for work, arguments, limit in (
        ("`weighbridge --help`", ["--help"], 0.3),
        ("`weighbridge validate` of one file", ["validate", file], 0.6),
    ):
        _run(arguments)  # warms the caches
        seconds = median(_run(arguments) for _ in range(bench.scaled(11, least=3)))
        yield Row(work, f"{seconds:.2f} s", target=f"under {limit} s", met=seconds < limit)


def _run(arguments):
    began = time.perf_counter()
    program = Path(sys.executable).with_name("weighbridge")
    subprocess.run([program, *arguments], check=True, capture_output=True)
    return time.perf_counter() - began
