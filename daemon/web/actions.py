"""Commands from the dashboard, each given with its user's own token."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from typing import Literal, TypeVar

import structlog
from pydantic import Field, ValidationError

from daemon.cluster.client import Client
from daemon.commands import Refused, rollouts, sources, specs
from daemon.commands.waiting import turns
from daemon.manager import Manager
from daemon.web.dashboard import ROLLOUT_PATH, UNKNOWN
from daemon.web.listing import is_ours
from daemon.web.messages import Refusal, Request, Response, Route, json, text
from daemon.web.users import as_sender_of
from plans.api.limits import LONGEST_REASON
from plans.errors import ApiError
from plans.model import Model
from plans.objects import ROLLOUT_STATE, SOURCE_STATE, Obj, dig
from plans.state.policies import Freeze
from plans.state.rollout import Verb

_ANSWER_SECONDS = 3

log = structlog.get_logger()


class _Action(Model):
    reason: str | None = Field(None, max_length=LONGEST_REASON)


class RolloutAction(_Action):
    verb: Verb
    # What was on the screen.
    revision: str = Field(max_length=63)
    stage: int = Field(ge=0, lt=2**31)
    full: bool = False
    force: bool = False
    to: str | None = Field(None, max_length=63)


class SourceAction(_Action):
    verb: Literal["sync", "retry", "freeze", "unfreeze"]
    # retry: only this app's hooks.
    app: str | None = None


A = TypeVar("A", bound=_Action)


class Actions:
    """Each reply has an `outcome`: done, ignored with a `refusal`, or waiting for a daemon."""

    def __init__(self, manager: Manager) -> None:
        self._manager = manager
        self.routes = [
            Route("POST", f"{ROLLOUT_PATH}/commands", self._of_rollout),
            Route("POST", "/api/sources/([a-z0-9-]{1,63})/commands", self._of_source),
        ]

    def _of_rollout(self, request: Request, namespace: str, name: str) -> Response:
        key = ROLLOUT_STATE.key(namespace, name)
        with self._acting(request, RolloutAction, "a verb, a revision and a stage") as (
            client,
            action,
        ):
            state = client.get(key)
            if state is None or not is_ours(self._manager, state):
                return UNKNOWN
            # A full promotion skips every step, so the planner does not tie it to one.
            if action.full and action.stage != dig(state, "status", "release", "stage"):
                raise Refused(f"cannot promote {name}: it has moved to another step")
            command = rollouts.give(client, key, **action.model_dump())
            log.info(
                "command",
                verb=action.verb,
                object=str(key),
                revision=action.revision,
                by=command.by,
            )
            for _ in turns(_ANSWER_SECONDS):
                if (
                    refusal := rollouts.answer_to(command, rollouts.read_state(client, key))
                ) is not None:
                    break
        outcome = "waiting" if refusal is None else "ignored" if refusal else "done"
        return json(command.to_obj() | {"outcome": outcome, "refusal": refusal})

    def _of_source(self, request: Request, name: str) -> Response:
        key = SOURCE_STATE.key(self._manager.namespace, name)
        with self._acting(request, SourceAction, "a verb") as (client, action):
            verb = "sync --retry" if action.verb == "retry" else action.verb
            sources.command(client, key, verb, partial(_change, action), action.reason)
            for _ in turns(_ANSWER_SECONDS):
                if not (waiting := specs.waiting_commands(sources.read_state(client, key))):
                    break
        return json({"outcome": "waiting" if waiting else "done"})

    @contextmanager
    def _acting(self, request: Request, model: type[A], fields: str) -> Iterator[tuple[Client, A]]:
        if not self._manager.settings.dashboard.actions:
            raise Refusal(
                text(HTTPStatus.FORBIDDEN, "the dashboard is read-only; see dashboard.actions")
            )
        try:
            with as_sender_of(request, self._manager.client) as client:
                try:
                    action = model.model_validate_json(request.body)
                except ValidationError:
                    raise Refusal(text(HTTPStatus.BAD_REQUEST, f"give {fields}, as JSON")) from None
                yield client, action
        except Refused as refusal:
            raise Refusal(text(HTTPStatus.CONFLICT, str(refusal))) from None
        except ApiError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            raise Refusal(text(error.status, str(error))) from None


def _change(action: SourceAction, state: Obj, by: str) -> Obj:
    match action.verb:
        case "freeze" if not action.reason:
            raise Refused("a freeze needs a reason")
        case "freeze":
            new = Freeze(reason=action.reason or "", by=by)
            return {"freezes": [*sources.freezes_in_force(state), new.to_obj()]}
        case "unfreeze":
            return {"freezes": []}
    if dig(state, "spec", "suspend"):
        raise Refused("the source is suspended; see `weighbridge unsuspend`")
    if action.verb == "sync":
        return {}
    if not (runs := sources.failed_runs(state, action.app)):
        raise Refused("no hook or Job has failed")
    return {"retryRuns": [each.id for each in runs]}
