"""What a process and its children use, from /proc."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_TICKS = os.sysconf("SC_CLK_TCK")


class Usage(NamedTuple):
    # User and system time, with that of children that have ended.
    cpu_seconds: float
    resident_mib: float
    peak_mib: float
    threads: int
    open_files: int


def usage_of(pid):
    parts = [_own_usage(pid)]
    for child in children_of(pid):
        with suppress(OSError):  # it has just ended
            parts.append(usage_of(child))
    return Usage(*map(sum, zip(*parts, strict=True)))


def children_of(pid):
    """Their command names, by id."""
    children = {}
    for other in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError):
            name, fields = _stat(other)
            if int(fields[1]) == pid:
                children[int(other)] = name
    return children


def _own_usage(pid):
    folder = Path("/proc", str(pid))
    status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    resident, peak = (int(status.get(name, "0").split()[0]) / 1024 for name in ("VmRSS", "VmHWM"))
    cpu = sum(map(int, _stat(pid)[1][11:15])) / _TICKS
    files = len(list((folder / "fd").iterdir()))
    return Usage(cpu, resident, max(resident, peak), int(status["Threads"]), files)


def _stat(pid):
    """The command's name, and the fields after it."""
    head, _, tail = Path("/proc", str(pid), "stat").read_text().rpartition(")")
    return head.partition("(")[2], tail.split()
