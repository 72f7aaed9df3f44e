"""How long a source goes unserved when its replica is stopped or killed, at default settings.

The time runs from the signal until the standby has undone an edit made just after it.
"""

import argparse
import random
import signal
import statistics
import time

from daemon.sandbox.sandbox import Sandbox
from daemon.sandbox.traffic.traefik import Traefik
from tests.support import apps
from tests.support.syncing import config, data_of, tamper, wait_until_running
from tests.support.team import Team
from tests.support.waiting import eventually

TARGETS = {signal.SIGTERM: 2, signal.SIGKILL: 20}
# Longer than the time between renewals, so that a signal may come at any point between two.
_LONGEST_DELAY = 3


def fail_over(team, how):
    holder = team.daemon
    wait_until_running(team.start())
    time.sleep(1 + random.uniform(0, _LONGEST_DELAY))
    began = time.monotonic()
    holder.stop(how)
    tamper(team, "app", a="drift")
    eventually(lambda: data_of(team, "app") == {"a": "1"}, timeout=120)
    return time.monotonic() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    with Sandbox() as sandbox, Traefik(sandbox) as traefik:
        team = Team(sandbox, "failover", traefik)
        with team.cleanup:
            objects = [*apps.network(team.namespace), config("app", a="1")]
            team.deploy(apps.rollout("v1", apps.canary()), objects)
            for how, target in TARGETS.items():
                seconds = [fail_over(team, how) for _ in range(runs)]
                print(
                    f"{how.name}: median {statistics.median(seconds):.1f} s, "
                    f"longest {max(seconds):.1f} s of {runs} runs; the target is {target} s"
                )


if __name__ == "__main__":
    main()
