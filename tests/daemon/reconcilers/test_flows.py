from types import SimpleNamespace

import pytest

from daemon.reconcilers.objects import flow_of
from daemon.runtime.workqueue import Priority
from plans.objects import ROLLOUT_STATE
from plans.state.rollout import Release, Status

KEY = ROLLOUT_STATE.key("shop", "app")
ABORTED = Release(id="1", revision="a", steps="", aborted="by an operator")


@pytest.mark.parametrize(
    ("commands", "status", "priority"),
    [
        ([{"verb": "abort"}], Status(observed_generation=1), Priority.URGENT),
        ([{"verb": "abort"}], Status(observed_generation=2), Priority.NORMAL),
        ([], Status(observed_generation=1, wanted_weight=50), Priority.NORMAL),
        ([], Status(release=ABORTED, wanted_weight=50), Priority.URGENT),
        ([], Status(release=ABORTED, wanted_weight=0, confirmed_weight=50), Priority.URGENT),
        ([], Status(release=ABORTED, wanted_weight=0), Priority.NORMAL),
    ],
)
def test_a_new_command_and_an_unfinished_abort_are_urgent(commands, status, priority):
    state = {"metadata": {"generation": 2}, "spec": {"commands": commands}}
    view = {KEY: state | {"status": status.to_obj()}}
    cache = SimpleNamespace(watches=lambda *_: True, view=lambda **_: view, informers=lambda _: [])
    assert flow_of(KEY, [], cache).priority == priority
