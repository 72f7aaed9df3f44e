"""The real daemon as a child process."""

import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import yaml

from daemon.sandbox.process import Process
from plans.objects import Obj


class Daemon:
    """A context manager. Its settings and its log are in `folder`."""

    def __init__(
        self,
        folder: Path,
        kubeconfig: Path,
        settings: Obj,
        env: Mapping[str, str] | None = None,
        arguments: Sequence[str] = (),
        program: Path | None = None,
    ) -> None:
        self.settings_file, self.log = folder / "weighbridge.yaml", folder / "weighbridge.log"
        self.settings_file.write_text(yaml.safe_dump(settings, sort_keys=False))
        start = [str(program)] if program else [sys.executable, "-Pm", "daemon"]
        self._command = [*start, "run", f"--config={self.settings_file}", *arguments]
        # A killed daemon leaves its clones behind.
        self._env = {"KUBECONFIG": str(kubeconfig), "TMPDIR": str(folder), **(env or {})}

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)

    def start(self) -> None:
        self.process = Process(self._command, self.log, self._env)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Its exit status."""
        return self.process.stop(how)

    def send(self, what: signal.Signals) -> None:
        self.process.child.send_signal(what)
