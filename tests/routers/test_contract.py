"""What every router must do. Run one router's cases with `-k NAME`."""

import re
from dataclasses import replace

import jsonpatch
import pytest

from plans.diff import applied
from plans.objects import SERVICE, key_of
from plans.workspace import FixedObjects, Unroutable, Workspace
from routers.base import Feature
from routers.registry import ROUTERS
from tests.support.router_cases import ARM, all_cases, split_for, supports, variants

CASES = all_cases()


def each_case(feature=None):
    cases = [case for case in CASES if feature is None or supports(case, feature)]
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


class Cluster:
    """The user's objects and those made for them, treated as the daemon treats them."""

    def __init__(self, case, ping_pong=False):
        self.case = case
        self.router = case.build(ping_pong)
        self.git = {key_of(obj): obj for obj in case.load(ping_pong)}
        self.users = dict(self.git)
        self.made = {}

    @property
    def state(self):
        return {**self.users, **self.made}

    def workspace(self):
        return Workspace(FixedObjects(self.state.values(), self.case.versions))

    def keep(self, workspace):
        self.users.update(workspace.edited)
        self.made = workspace.made
        return self.state

    def sync(self):
        self.users = {key: applied(obj, self.users[key]) for key, obj in self.git.items()}

    def write(self, weight, **more):
        workspace = self.workspace()
        self.router.write(split_for(self.router, weight, **more), workspace)
        return self.keep(workspace)

    def release(self):
        workspace = self.workspace()
        self.router.release(workspace)
        return self.keep(workspace)

    def read(self):
        return self.router.read(self.workspace())


def test_every_router_has_a_case():
    assert {case.router for case in CASES} == set(ROUTERS.names())


@each_case()
@pytest.mark.parametrize("weight", [0, 1, 30, 100])
def test_reads_what_it_wrote(case, weight):
    cluster = Cluster(case)
    cluster.write(weight)
    assert cluster.read() == {"stable": 100 - weight, "canary": weight}


@each_case()
def test_the_result_does_not_depend_on_the_split_before(case):
    for wanted in variants(case):
        expected = Cluster(case).write(**wanted)
        for before in variants(case):
            cluster = Cluster(case)
            cluster.write(**before)
            assert cluster.write(**wanted) == expected, f"{before} then {wanted}"


@each_case()
def test_rebuilds_its_work_after_git_is_laid_over_it(case):
    for wanted in variants(case):
        cluster = Cluster(case)
        cluster.sync()
        expected = cluster.write(**wanted)
        cluster.sync()
        assert cluster.write(**wanted) == expected, wanted


@each_case()
def test_changes_only_its_own_fields(case):
    cluster = Cluster(case)
    after = cluster.write(30)
    for key, before in cluster.git.items():
        for change in jsonpatch.make_patch(before, after[key]):
            assert any(re.fullmatch(own, change["path"]) for own in case.owns), (key, change)


@each_case()
def test_leaves_the_shared_objects_untouched(case):
    for wanted in variants(case):
        cluster = Cluster(case)
        cluster.write(**wanted)
        cluster.release()
        assert list(cluster.git.values()) == case.load()


@each_case()
def test_names_only_objects_that_the_user_has(case):
    cluster = Cluster(case)
    assert set(cluster.router.names()) <= cluster.git.keys()
    assert all(isinstance(claim, str) and claim for claim in cluster.router.claims())


@each_case(Feature.ANY_TOTAL)
def test_weights_may_have_another_total(case):
    cluster = Cluster(case)
    cluster.write(5, total=500)
    assert cluster.read() == {"stable": 495, "canary": 5}


@each_case(Feature.PING_PONG)
@pytest.mark.parametrize("weight", [0, 30, 100])
def test_ping_and_pong_are_weighted(case, weight):
    cluster = Cluster(case, ping_pong=True)
    cluster.write(weight)
    assert cluster.read() == {"ping": 100 - weight, "pong": weight}


@each_case(Feature.PING_PONG)
def test_release_leaves_the_traffic_on_pong_if_it_is_there(case):
    cluster = Cluster(case, ping_pong=True)
    cluster.write(100)
    cluster.release()
    assert cluster.read() in ({"ping": 0, "pong": 100}, None)


@each_case(Feature.EXTRA_BACKENDS)
def test_an_arm_gets_its_own_share(case):
    cluster = Cluster(case)
    routing = {k: v for k, v in cluster.write(10, arm=15).items() if k.kind != SERVICE}
    assert cluster.read().items() >= {"stable": 75, "canary": 10}.items()
    assert (ARM if case.services else "v3") in str(routing)


@each_case(Feature.HEADER_ROUTES)
def test_a_header_route_is_written_beside_the_weights(case):
    cluster = Cluster(case)
    assert cluster.router.refusal(case.header_route) is None
    state = cluster.write(20, routes=[case.header_route])
    assert case.header_route.headers[0].name.lower() in str(state).lower()
    assert cluster.read() == {"stable": 80, "canary": 20}


@each_case(Feature.MIRROR_ROUTES)
def test_a_mirror_route_is_written_beside_the_weights(case):
    cluster = Cluster(case)
    assert cluster.router.refusal(case.mirror_route) is None
    plain = cluster.write(20)
    state = cluster.write(20, routes=[case.mirror_route])
    percentage = str(case.mirror_route.percentage)
    assert str(state).count(percentage) > str(plain).count(percentage)
    assert cluster.read() == {"stable": 80, "canary": 20}


@each_case()
def test_release_leaves_everything_on_stable_and_nothing_of_ours(case):
    cluster = Cluster(case)
    cluster.write(0)
    released = cluster.release()
    assert cluster.read() in ({"stable": 100, "canary": 0}, None)
    assert "weighbridge" not in str(cluster.users)
    assert cluster.release() == released


@each_case()
def test_release_does_not_mind_objects_that_are_gone(case):
    workspace = Workspace(FixedObjects([], case.versions))
    case.build().release(workspace)
    assert not workspace.edited


@each_case()
def test_a_missing_object_is_named(case):
    for key in case.build().names():
        cluster = Cluster(case)
        del cluster.users[key]
        with pytest.raises(Unroutable, match=re.escape(key.name)):
            cluster.write(30)


@each_case()
def test_an_object_that_cannot_carry_the_split_is_named(case):
    if not case.objects.strip():
        return  # The router makes all of its objects.
    assert case.unfit[0] in case.objects
    cluster = Cluster(replace(case, objects=case.objects.replace(*case.unfit)))
    with pytest.raises(Unroutable) as refusal:
        cluster.write(30)
    assert any(key.name in str(refusal.value) for key in cluster.git)
