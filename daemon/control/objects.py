"""One pass over one of Git's other objects, with the fields that releases own laid over it."""

from daemon.cluster import indexes
from daemon.cluster.cache import View
from daemon.cluster.writer import Forbidden
from daemon.syncing.desired import Wishes, taken
from plans import diff, labels
from plans.objects import ROLLOUT_STATE, Key, Obj, annotations_of, dig, key_of
from plans.release.manifest import RolloutManifest
from plans.release.plan import Change
from plans.state.rollout import Status
from plans.workspace import Workspace
from routers.registry import routers_for
from routers.wiring import carry


def change_for(key: Key, wishes: Wishes, view: View, states: View) -> Change | None:
    """None holds the object back. Only then need a change to a Rollout's state wake it."""
    given = wishes.objects.get(key)
    if given is None or key in wishes.held:
        return None
    # Read before the states, which are written first, so that it never has a newer split.
    live = view.fetch(key, given["apiVersion"])
    _check_owner(key, live, wishes.source)
    notes = {**annotations_of(given), labels.SOURCE: wishes.source}
    wanted = diff.applied({**given, "metadata": {**given["metadata"], "annotations": notes}}, live)

    editors = {key_of(each) for each in states.indexed(ROLLOUT_STATE, indexes.editing(key))}
    for rollout in sorted(editors.union(wishes.claimants.get(key, ()))):
        state = states.get(rollout)
        if live and not wishes.is_in_force(rollout, state):
            _await_change(rollout, state, view)
            return None
        manifest = wishes.accepted(rollout, state)
        if not isinstance(manifest, RolloutManifest):
            continue
        routers, status = routers_for(manifest.rollout), Status.model_validate(dig(state, "status"))
        workspace = Workspace(states)
        workspace.edited[key] = wanted
        fault = carry(rollout, routers, status, workspace)
        # Git's text may mend a broken route, but may not break one that works.
        if fault and live and not carry(rollout, routers, status, Workspace(states)):
            _await_change(rollout, state, view)
            raise Forbidden(
                f"{key} is held back, as Rollout {rollout.name} could not use it: {fault}"
            )
    return Change(live, wanted)


def _await_change(rollout: Key, state: Obj | None, view: View) -> None:
    if view.get(rollout) != state:
        view.wake()


def _check_owner(key: Key, live: Obj | None, source: str) -> None:
    notes = annotations_of(live or {})
    if labels.ROLLOUT in notes:
        raise Forbidden(f"{key} is made by Rollout {notes[labels.ROLLOUT]}; take it out of Git")
    if notes.get(labels.SOURCE, source) != source:
        raise Forbidden(taken(key, notes[labels.SOURCE], source))
