"""A forecast for a terminal and for a pull request. Whatever came from files stays inert text."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

import typer

from daemon.preview.forecast import Action, Confirmation, Forecast, Outcome, RolloutOutcome

_COLUMNS = ("#", "Step", "Pods", "Weights", "Waits for proof")
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
# GitHub refuses a comment of more than 65,536 characters.
_COMMENT_LENGTH = 60_000


def as_text(forecast: Forecast) -> str:
    """With colours, which `typer.echo` removes unless it writes to a terminal."""
    lines = []
    for outcome in forecast.news:
        lines.append(typer.style(f"{outcome.action} {_visible(heading(outcome))}", bold=True))
        lines += (f"  {_visible(note)}" for note in outcome.notes)
        if rows := step_rows(outcome):
            widths = [max(map(len, column)) for column in zip(_COLUMNS, *rows, strict=True)]
            table = ("  ".join(map(str.ljust, row, widths)) for row in (_COLUMNS, *rows))
            lines += (f"  {row.rstrip()}" for row in table)
        for line in _diff_lines(outcome):
            lines.append("  " + typer.style(line, fg=_COLOURS.get(line[0])))
        lines.append("")
    lines += (f"{label}: {_visible(message)}" for label, message in remarks(forecast))
    return "\n".join([*lines, summary(forecast)])


def as_markdown(forecast: Forecast) -> str:
    blocks = [f"- **{label}** {_code(message)}" for label, message in remarks(forecast)]
    blocks += ("\n".join(_section(outcome)) for outcome in forecast.news)
    blocks += ("\n".join(_details(outcome)) for outcome in forecast.news if outcome.diff)
    kept = [f"### Weighbridge plan for {_code(forecast.source)}", summary(forecast)]
    room = _COMMENT_LENGTH
    for block in blocks:
        if len(block) < room:
            kept.append(block)
            room -= len(block) + 2
    if missing := len(blocks) + 2 - len(kept):
        kept.append(f"{missing} more parts do not fit in a comment; `-o text` has them all.")
    return "\n\n".join(kept)


def summary(forecast: Forecast) -> str:
    counts = Counter(str(each.action) for each in (*forecast.rollouts, *forecast.objects))
    counts.update(label for label, _ in remarks(forecast))
    return "Plan: " + ", ".join(f"{name} {count}" for name, count in counts.items())


def remarks(forecast: Forecast) -> list[tuple[str, str]]:
    groups = {"error": forecast.errors, "skip": forecast.skipped, "warning": forecast.warnings}
    return [(label, message) for label, messages in groups.items() for message in messages]


def heading(outcome: Outcome) -> str:
    if not (isinstance(outcome, RolloutOutcome) and outcome.revision):
        return outcome.title
    moves = outcome.steps and outcome.stable_revision not in (None, outcome.revision)
    former = f"{outcome.stable_revision} -> " if moves else ""
    return f"{outcome.title}, revision {former}{outcome.revision}"


def step_rows(outcome: Outcome) -> list[tuple[str, ...]]:
    if not (isinstance(outcome, RolloutOutcome) and outcome.confirmation):
        return []
    return [
        (
            "" if step.index is None else str(step.index),
            _visible(step.title),
            _pairs(step.pods),
            _pairs(step.weights),
            _proof(outcome.confirmation) if step.gated else "",
        )
        for step in outcome.steps
    ]


def _proof(confirmation: Confirmation) -> str:
    if confirmation.proof is None:
        return "blocked" if confirmation.blocked else "unknown without --config"
    witnesses = ", ".join(confirmation.witnesses)
    return f"{confirmation.proof} ({witnesses})" if witnesses else str(confirmation.proof)


def _pairs(counts: Mapping[str, int]) -> str:
    return _visible(", ".join(f"{name} {count}" for name, count in counts.items()))


def _section(outcome: Outcome) -> Iterator[str]:
    alarm = " :warning:" if outcome.action in (Action.REFUSE, Action.PRUNE) else ""
    yield f"**{outcome.action}** {_code(heading(outcome))}{alarm}"
    yield from (f"- {_code(note)}" for note in outcome.notes)
    if rows := step_rows(outcome):
        yield f"\n| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|"
        for row in rows:
            yield "| " + " | ".join(_code(cell).replace("|", r"\|") for cell in row) + " |"


def _details(outcome: Outcome) -> Iterator[str]:
    lines = _diff_lines(outcome)
    fence = _backticks("\n".join(lines), least=3)
    yield from (f"#### {_code(outcome.title)}", "", f"{fence}diff", *lines, fence)


def _diff_lines(outcome: Outcome) -> list[str]:
    return [_visible(line) for line in outcome.diff.split("\n")] if outcome.diff else []


def _code(text: str) -> str:
    """In a code span there are no links, mentions, images or HTML."""
    ticks, pad = _backticks(text, least=1), " " * ("`" in text)
    return f"{ticks}{pad}{_visible(text)}{pad}{ticks}" if text else ""


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _visible(text: str) -> str:
    """Line breaks, escape sequences and direction marks are spelt out."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
