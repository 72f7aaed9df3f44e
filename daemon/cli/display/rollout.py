"""The screen of one Rollout."""

from collections import Counter
from collections.abc import Iterator

from rich.console import RenderableType, group
from rich.text import Text

from daemon.cli.display.text import cell, share, state, table
from daemon.commands.survey import Survey
from plans.objects import Obj

_MOST_PODS = 8
_LAST_VALUES = 5
_STEP_STYLES = {"done": "green", "current": "bold cyan", "skipped": "dim", "failed": "red"}
_PROOFS = {
    "served": "requests really split that way",
    "programmed": "the router holds this split",
    "accepted": "the router's controller acknowledged it",
    "endpoints": "the Services list the intended pods",
    "unconfirmed": "no witness was asked",
}

Row = tuple[object, ...]


@group()
def detail(survey: Survey) -> Iterator[RenderableType]:
    (rollout,) = survey.rollouts
    yield table(_facts(rollout, survey.sources))
    sections = {
        "Steps": _steps(rollout),
        "Revisions": _revisions(rollout),
        "Analysis": _analyses(rollout),
    }
    for title, parts in sections.items():
        if shown := list(parts):
            yield from ("", cell(title, "bold"), *shown)


def _facts(rollout: Obj, sources: list[Obj]) -> Iterator[Row]:
    strategy = f" ({rollout['strategy']})" if rollout["strategy"] else ""
    yield rollout["kind"], f"{rollout['namespace']}/{rollout['name']}{strategy}"
    yield "Phase", state(rollout["phase"])
    yield "Message", rollout["message"]
    if (commit := rollout["revisionCommit"])["id"]:
        subject = commit["subject"] and f": {commit['subject']}"
        yield "Commit", f"{commit['id'][:12]} from {rollout['source']}{subject}"
    if rollout["strategy"]:
        yield from _traffic(rollout)
    if rollout["policies"]:
        yield "Policies", ", ".join(rollout["policies"])
    for source in sources:
        if source["phase"] in ("Failed", "Suspended", "Gone"):
            yield cell("Attention", "yellow"), f"Source {source['phase']}: {source['message']}"
    for notice in rollout["notices"]:
        yield cell("Attention", "yellow"), f"{notice['title']}: {notice['message']}"


def _traffic(rollout: Obj) -> Iterator[Row]:
    traffic, total = rollout["traffic"], rollout["totalWeight"]

    def split(which: str) -> str:
        shares = [
            f"{each['name']} {share(each['weight'], total)} ({each['revision']})"
            for each in traffic[which]
        ]
        weight = share(rollout[f"{which}Weight"], total)
        return ", ".join(shares) or f"{weight} on revision {rollout['currentRevision']}"

    yield "Wanted", cell(split("wanted"), "yellow" if traffic["pending"] else "")
    yield "Confirmed", split("confirmed")
    if proof := traffic["proof"]:
        yield "Proof", f"{proof}: {_PROOFS[proof]}"


def _steps(rollout: Obj) -> Iterator[RenderableType]:
    def row(step: Obj) -> Row:
        mark = {"current": ">", "pending": ""}.get(step["state"], step["state"])
        style = _STEP_STYLES.get(step["state"], "")
        return cell(mark, style), cell(step["index"], style), cell(step["title"], style)

    if rollout["steps"]:
        yield table(map(row, rollout["steps"]), indent=2)


def _revisions(rollout: Obj) -> Iterator[RenderableType]:
    for each in rollout["revisions"]:
        if each["role"] == "old" and not (each["size"] or each["pods"]):
            continue
        readiness = f"{each['ready']}/{each['size']} ready"
        if each["drainsAt"]:
            readiness += f" until {each['drainsAt'][11:19]} UTC"
        images = ", ".join(each["images"])
        yield table([(each["revision"], state(each["role"]), readiness, images)], indent=2)
        yield table(_pods(each["pods"]), indent=4)


def _pods(pods: list[Obj]) -> Iterator[Row]:
    """Those in trouble come first, so that a long list does not hide them."""
    ordered = sorted(pods, key=lambda pod: pod["state"] == "Ready")
    for pod in ordered[:_MOST_PODS]:
        yield pod["name"], state(pod["state"])
    if rest := Counter(pod["state"] for pod in ordered[_MOST_PODS:]):
        yield f"and {rest.total()} more", ", ".join(f"{n} {word}" for word, n in rest.items())


def _analyses(rollout: Obj) -> Iterator[RenderableType]:
    for run in (each for each in rollout["analyses"] if each["current"]):
        # A metric's own reason says the same, if it has one.
        reason = "" if run["metrics"] else run["message"]
        yield table([(run["name"], state(run["phase"]), reason)], indent=2)
        for metric in run["metrics"]:
            yield table(_metric(metric), indent=4)


def _metric(metric: Obj) -> Iterator[Row]:
    counts = {"passed": "successful", "failed": "failed", "inconclusive": "inconclusive"}
    counts |= {"undecided": "undecided", "without data": "noData", "in error": "errors"}
    tally = ", ".join(f"{metric[field]} {word}" for word, field in counts.items() if metric[field])
    verdict = cell(metric["message"] or tally or "not measured yet")
    name = metric["name"] + " (dry run)" * metric["dryRun"]
    yield name, Text(": ").join([state(metric["phase"]), verdict])
    for each in metric["measurements"][-_LAST_VALUES:]:
        evidence = cell(": ".join(filter(None, (each["value"], each["message"]))))
        yield (
            cell(each.get("at", "")[11:19], "dim"),
            Text(" ").join([state(each["phase"]), evidence]),
        )
