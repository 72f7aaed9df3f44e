"""What there is to say of one Rollout, as plain data for the command line and the dashboard."""

from collections.abc import Sequence
from typing import get_args

from plans import labels
from plans.analysis.runs import Run
from plans.api.rollout import Rollout
from plans.context.stages import stages_of, step_count
from plans.fights import CONTESTED
from plans.objects import Obj, dig
from plans.pods.revisions import Pod, ReplicaSet
from plans.policies.approvals import groups_asked
from plans.state.policies import HoldType
from plans.state.rollout import EXPERIMENT_SUFFIX, Command, Phase, Status, Verb
from plans.strategies.commands import refusal
from plans.traffic import Split

# False in the course of any release, so that alone is no news.
_ROUTINE = {"Ready", "Progressing"}


def summarise(state: Obj) -> Obj:
    """One line of a list. It parses nothing, so it is cheap for a whole fleet."""
    metadata, status = state["metadata"], dig(state, "status", default={})
    canary = dig(status, "manifest", "rollout", "spec", "strategy", "canary")
    strategy = "blueGreen" if canary is None else "canary"
    return {
        "name": metadata["name"],
        "namespace": metadata["namespace"],
        "kind": "Experiment" if metadata["name"].endswith(EXPERIMENT_SUFFIX) else "Rollout",
        "strategy": strategy if dig(status, "manifest", "rollout") else None,
        "phase": status.get("phase", "Progressing"),
        "message": status.get("message", "The daemon has not looked at it yet"),
        "source": status.get("source", ""),
        "commit": status.get("commit", ""),
        "revisionCommit": revision_commit(status),
        "images": next((each["images"] for each in status.get("history", ())[-1:]), []),
        "holds": status.get("holds", []),
        "undone": "undo" in status,
        "needs": _need(status),
        "after": _upstreams(metadata, status),
        "group": dig(status, "release", "group", "commits", default=[]),
        "currentRevision": status.get("currentRevision"),
        "stableRevision": status.get("stableRevision"),
        "currentStepIndex": status.get("currentStepIndex", 0),
        "stepCount": status.get("stepCount", 0),
        "wantedWeight": status.get("wantedWeight", 0),
        "confirmedWeight": status.get("confirmedWeight", 0),
        "totalWeight": dig(status, "traffic", "wanted", "total", default=100),
        "proof": status.get("proof"),
        "replicas": status.get("replicas", 0),
    }


def _need(status: Obj) -> str | None:
    """Why it will not go on without a person, if it will not."""
    holds = {each["type"] for each in status.get("holds", ())}
    conditions = {each["type"]: each["status"] for each in status.get("conditions", ())}
    is_paused = status.get("phase") == Phase.PAUSED and not (holds or "resumesAt" in status)
    reasons = {
        "stuck": dig(status, "traffic", "reportedStuck"),
        "failed": status.get("phase") == Phase.DEGRADED,
        "invalid": conditions.get("Accepted") == "False" or HoldType.INVALID in holds,
        "approval": HoldType.APPROVALS in holds,
        "paused": is_paused,
    }
    return next(filter(reasons.get, reasons), None)


def _upstreams(metadata: Obj, status: Obj) -> list[Obj]:
    own = {"cluster": None, "namespace": metadata["namespace"], "name": metadata["name"]}
    given = (each for policy in status.get("policies", ()) for each in policy["spec"]["after"])
    found = ({field: each.get(field, own[field]) for field in own} for each in given)
    return [each for each in found if each != own]


def revision_commit(status: Obj) -> Obj:
    """The commit that asked for the current revision, where `commit` is that of any change."""
    fields = {"id": "commit", "subject": "subject", "author": "author"}
    stored = dig(status, "release", "commit") or {k: status.get(v, "") for k, v in fields.items()}
    return {field: stored[field] for field in fields}


def images_at_stake(state: Obj) -> list[str]:
    """A line for the current revision and one for the stable one, as far as they are on record."""
    status = Status.of(state)
    images = {each.revision: ", ".join(each.images) for each in status.history}
    roles = {status.current_revision: "New", status.stable_revision: "Stable"}
    return [
        f"{role}: {images[each]} (revision {each})"
        for each, role in roles.items()
        if each in images
    ]


def describe(state: Obj, replica_sets: Sequence[ReplicaSet]) -> Obj:
    """The summary of a RolloutState, and all the detail. Every string may be users' text."""
    status = Status.of(state)
    ledger = status.traffic
    return summarise(state) | {
        "traffic": {
            "wanted": _backends(ledger.wanted),
            "confirmed": _backends(ledger.confirmed),
            "pending": ledger.pending,
            "proof": status.proof,
        },
        "steps": _steps(status),
        "revisions": revisions(status, replica_sets),
        "analyses": [_analysis(run, status) for run in reversed(status.runs)],
        "notices": [
            {
                "type": each.type,
                "title": each.type if each.status == "True" else f"Not {each.type.lower()}",
                "reason": each.reason,
                "message": each.message,
            }
            for each in status.conditions
            if (each.status == "False" or each.type == CONTESTED)
            and each.message
            and each.type not in _ROUTINE
        ],
        "actions": [] if state["metadata"]["name"].endswith(EXPERIMENT_SUFFIX) else _verbs(status),
        "releases": [each.to_obj() for each in reversed(status.history)],
        "policies": [each.name for each in status.policies],
        "journal": [entry.to_obj() for entry in status.journal],
    }


def revisions(status: Status, replica_sets: Sequence[ReplicaSet]) -> list[Obj]:
    """Newest first, after any arms of an experiment."""
    ordered = sorted(replica_sets, key=lambda each: (not each.experiment, -each.number))
    return [_revision(each, status) for each in ordered]


def _revision(each: ReplicaSet, status: Status) -> Obj:
    containers = dig(each.obj, "spec", "template", "spec", "containers", default=())
    retirement = status.retiring.get(each.revision)
    return {
        "revision": each.revision,
        "number": each.number,
        "role": _role(each, status),
        "images": [container.get("image", "") for container in containers],
        "commit": each.note(labels.COMMIT) or "",
        "createdAt": each.obj["metadata"].get("creationTimestamp"),
        "wasStable": bool(each.promotion),
        "aborted": each.note(labels.ABORTED),
        "drainsAt": retirement.to_obj().get("until") if retirement else None,
        "size": each.size,
        "ready": sum(pod.ready_since is not None for pod in each.pods),
        "pods": [
            {"name": pod.name, "state": _pod_state(pod)}
            for pod in sorted(each.pods, key=lambda pod: pod.name)
        ],
    }


def _role(each: ReplicaSet, status: Status) -> str:
    if each.experiment:
        return "experiment"
    if each.revision == status.stable_revision:
        return "stable"
    if each.revision != status.current_revision:
        return "old"
    return "aborted" if status.release and status.release.aborted else "new"


def _pod_state(pod: Pod) -> str:
    if pod.leaving:
        return "Terminating"
    if pod.ready_since:
        return "Ready"
    if pod.waiting_reason:
        return pod.waiting_reason
    return "NotReady" if dig(pod.obj, "status", "phase") == "Running" else "Pending"


def _backends(split: Split | None) -> list[Obj]:
    fields = {"name", "service", "revision", "weight"}
    return [backend.model_dump(include=fields) for backend in split.backends] if split else []


def _steps(status: Status) -> list[Obj]:
    """The user's steps and, for a canary, the promotion that follows them."""
    stored, release = status.manifest and status.manifest.rollout, status.release
    if not stored or release is None:
        return []
    rollout = Rollout.parse(stored)
    stages, count = stages_of(rollout), step_count(rollout)
    shown = stages[:count] + stages[count:][-1:]
    skipping = release.skips_steps or status.stable_revision is None
    current = len(shown) - 1 if skipping else min(status.current_step_index, len(shown) - 1)

    def state(index: int) -> str:
        if release.revision == status.stable_revision:
            return "done"
        if index == current:
            return "failed" if release.aborted else "current"
        return "pending" if index > current else "skipped" if skipping else "done"

    return [
        {"index": index, "title": stage.title, "weight": stage.weight, "state": state(index)}
        for index, stage in enumerate(shown)
    ]


def _analysis(run: Run, status: Status) -> Obj:
    release, _, slot = run.id.partition("-")
    current = status.release is not None and release == status.release.id
    name = "background" if slot.startswith("background-") else slot
    return run.to_obj() | {"name": name, "current": current}


def _verbs(status: Status) -> list[str]:
    """The commands that would do something now."""
    if status.release is None:
        return []
    revision = status.release.revision
    anyone: Obj = {"groups": sorted(groups_asked(status.policies))}
    if any(each.type in (HoldType.FREEZE, HoldType.WINDOW) for each in status.holds):
        anyone["reason"] = "any"
    commands = (Command(id=0, verb=verb, revision=revision, **anyone) for verb in get_args(Verb))
    return [each.verb for each in commands if refusal(each, status) is None]
