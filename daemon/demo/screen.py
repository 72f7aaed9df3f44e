"""What the demo prints: a log that reads the same in a pipe and, in a terminal, live bars."""

import time
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from plans.state.rollout import Status

_BAR_WIDTH = 50
_HEADINGS = "    time  wanted  confirmed  served  "


class Screen:
    """A context manager. Its clock starts when it is entered."""

    def __enter__(self) -> Self:
        self._began = time.monotonic()
        self._console = Console(markup=False, emoji=False, highlight=False)
        self._live = Live(console=self._console, transient=True)
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.freeze()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def freeze(self) -> None:
        """Take the live part away."""
        self._live.stop()

    def say(self, text: str = "", style: str = "") -> None:
        self._console.print(Text(text, style), soft_wrap=True)

    def starting(self, what: str) -> None:
        self.say(f"Starting {what}")
        self._live.update(Spinner("dots"))

    def chapter(self, title: str) -> None:
        self.say()
        self.say(title, "bold")
        self.say(_HEADINGS.rstrip(), "dim")

    def row(self, status: Status, served: float, remark: str, style: str) -> None:
        figures = (
            f"{self.elapsed:7.1f}s{status.wanted_weight:7}%"
            f"{status.confirmed_weight:10}%{served:7.0f}%  "
        )
        if not self._console.is_terminal:
            self.say(figures + remark)
            return
        line = Table.grid(Column(width=len(_HEADINGS), no_wrap=True), "")
        line.add_row(Text(figures), Text(remark, style))
        self._console.print(line)

    def bars(self, version: str, status: Status, served: float, requests: str) -> None:
        grid = Table.grid(padding=(0, 2))
        for label, weight, colour in (
            ("wanted", status.wanted_weight, "yellow"),
            ("confirmed", status.confirmed_weight, "cyan"),
            ("served", served, "green"),
        ):
            bar = ProgressBar(100, weight, _BAR_WIDTH, complete_style=colour, finished_style=colour)
            grid.add_row(Text(f"  {version} {label}"), bar, Text(f"{weight:3.0f}%"))
        message = Text(f"  {status.phase}: {status.message}", no_wrap=True, overflow="ellipsis")
        self._live.update(Group("", grid, message, Text(f"  {requests}", "dim")))
