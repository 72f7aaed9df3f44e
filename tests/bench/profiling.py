"""Sampling the daemon with py-spy."""

import signal
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from daemon.sandbox.process import Process

_SHOWN = 25
_OURS = ("daemon/", "plans/", "routers/")


@contextmanager
def profiled(pid, output):
    """Write the stacks that hold the GIL, in the folded format of flame graph tools."""
    output.parent.mkdir(parents=True, exist_ok=True)
    output.unlink(missing_ok=True)
    command = [Path(sys.executable).with_name("py-spy"), "record", f"--pid={pid}"]
    command += ["--gil", "--nonblocking", "--function", "--format=raw", f"--output={output}"]
    log = output.with_suffix(".log")
    log.unlink(missing_ok=True)
    spy = Process(command, log)
    spy.wait_until(lambda: "Sampling" in log.read_text())
    try:
        yield
    finally:
        spy.stop(signal.SIGINT)
        print(_summary(output), file=sys.stderr)


def _summary(path):
    inside, innermost, total = Counter(), Counter(), 0
    for line in path.read_text(errors="replace").splitlines():
        stack, _, count = line.rpartition(" ")
        frames, samples = stack.split(";"), int(count)
        total += samples
        innermost[frames[-1]] += samples
        for frame in {frame for frame in frames if any(name in frame for name in _OURS)}:
            inside[frame] += samples
    lines = [f"{path}: {total} samples"]
    for title, counts in (("With callees", inside), ("Own time", innermost)):
        lines += [title, *(f"{n / total:6.1%} {frame}" for frame, n in counts.most_common(_SHOWN))]
    return "\n".join(lines)
