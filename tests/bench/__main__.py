"""The benchmarks. docs/performance.md gives the method of each."""

import argparse
import os
import shutil
import sys
import tempfile
import time
import traceback
from pathlib import Path

from tests.bench.bench import Bench
from tests.bench.cases import (
    alb,
    commands,
    delay,
    endurance,
    flagger,
    fleets,
    real_routers,
    rendering,
    rest,
    traffic,
    writes,
)
from tests.bench.figures import HEADING, Row

CASES = {
    "commands": commands.start_up,
    "writes": writes.count,
    "delay": delay.own_delay,
    "alb": alb.five_steps,
    "istio": real_routers.istio,
    "ingress-nginx": real_routers.ingress_nginx,
    "flagger": flagger.five_steps,
    "traffic": traffic.release_and_abort,
    "commit": fleets.one_commit,
    "render": rendering.cold_start,
    "rest": rest.at_rest,
    "dead-witness": endurance.dead_witness,
    "shared-alb": alb.shared,
    "soak": endurance.soak,
    "scale": fleets.tenfold,
}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; by default, all")
    add("--scale", type=float, default=1.0, metavar="F", help="multiplies sizes and repeats")
    add("--runs", type=int, default=3, metavar="N", help="of each product, for a median")
    add("--baseline", type=_existing, metavar="PATH", help="another version's `weighbridge`")
    add("--peer", type=_existing, metavar="PATH", help="an Argo Rollouts controller")
    add("--peer-crds", type=_existing, metavar="DIR", help="the folder of its CRDs")
    add("--profile", type=Path, metavar="DIR", help="profile the daemon, which skews the figures")
    add("--keep", action="store_true", help="keep the logs, as after a failure")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"there is no case {unknown[0]}; choose from {', '.join(CASES)}")
    if bool(arguments.peer) != bool(arguments.peer_crds):
        parser.error("--peer and --peer-crds go together")
    if not (arguments.scale > 0 and arguments.runs > 0):
        parser.error("--scale and --runs must be above 0")
    return arguments


def _existing(text):
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).resolve()


def main():
    """Exits with 1 if a case could not be run. A missed target is a result like any other."""
    options = vars(parse_arguments())
    cases, keep = options.pop("cases"), options.pop("keep")
    # The controllers inherit the environment, and must find no AWS account in it.
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    # As installed, Weighbridge does not compile its source at every start.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    folder, failed = Path(tempfile.mkdtemp(prefix="weighbridge-bench-")), False
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, scale {options['scale']:g}\n")
    print(HEADING, flush=True)
    for name in cases or CASES:
        began = time.monotonic()
        bench = Bench(name, folder, **options)
        try:
            for row in CASES[name](bench):
                print(row, flush=True)
        except Exception:
            failed = True
            traceback.print_exc()
            print(Row(name, "**could not be run**"), flush=True)
        print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    if failed or keep:
        print(f"The logs are in {folder}", file=sys.stderr)
    else:
        shutil.rmtree(folder)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
