"""Putting questions to a witness."""

from datetime import UTC, datetime

from plans.workspace import FixedObjects, Workspace
from routers.witnesses.base import NotConfirmed, Question


def question(router, split, *earlier, objects=(), endpoints=None):
    """About a split that was written just now."""
    workspace = Workspace(FixedObjects(objects))
    return Question(router, split, earlier, datetime.now(UTC), endpoints or {}, workspace)


def answer(witness, asked):
    """The word confirmed, or the reason why not."""
    try:
        witness.confirm(asked)
    except NotConfirmed as reason:
        return str(reason)
    return "confirmed"
