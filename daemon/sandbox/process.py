"""Child processes that log to a file and never outlive this one."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import urllib3

from daemon.sandbox.errors import SandboxError

# PR_SET_PDEATHSIG survives exec. The check covers a parent that died before it was set.
_DIE_WITH_PARENT = """
import ctypes, os, signal, sys
ctypes.CDLL(None).prctl(1, signal.SIGKILL)
if os.getppid() == int(sys.argv[1]):
    os.execvp(sys.argv[2], sys.argv[2:])
"""
# The kernel sends that signal when the spawning *thread* ends, so one lasting thread spawns all.
_spawner = ThreadPoolExecutor(1, "spawner")
_START_SECONDS = 120


class Process:
    def __init__(
        self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.log = log
        with log.open("ab") as output:
            self.child = _spawner.submit(
                subprocess.Popen,
                [sys.executable, "-ISc", _DIE_WITH_PARENT, str(os.getpid()), *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **(env or {})},
                # Ctrl-C reaches only the parent, which stops its children in order.
                start_new_session=True,
            ).result()

    def wait_until(self, ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            if self.child.poll() is not None:
                raise self._failure(f"exited with status {self.child.returncode}")
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready in {_START_SECONDS} s")
            time.sleep(0.05)

    def stop(self, how: signal.Signals = signal.SIGKILL) -> int:
        self.child.send_signal(how)
        return self.child.wait()

    def _failure(self, what: str) -> SandboxError:
        tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-15:])
        return SandboxError(f"{self.log.stem} {what}. The end of {self.log}:\n{tail}")


def flags(settings: Mapping[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in settings.items()]


def answers(url: str) -> bool:
    try:
        return urllib3.request("GET", url, timeout=2, retries=False).status == 200
    except urllib3.exceptions.HTTPError:
        return False
