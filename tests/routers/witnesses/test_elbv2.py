"""The elbv2 witness against moto and the stand-in for the load balancer controller."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from plans.objects import INGRESS, POD
from plans.traffic import Endpoints
from plans.workspace import FixedObjects, Workspace
from routers.alb.router import AlbRouter, Stickiness
from routers.witnesses import registry
from routers.witnesses.elbv2.witness import Elbv2Settings, Elbv2Witness
from tests.routers.cases.alb import CASES
from tests.support import workloads
from tests.support.aws import AwsClients, aws, load_balancer  # noqa: F401
from tests.support.fake_aws import AlbController
from tests.support.questions import answer, question
from tests.support.router_cases import ARM, CANARY, HEADER_ROUTE, STABLE, split_for
from tests.support.waiting import consistently, eventually

PREFIX = "alb.ingress.kubernetes.io"
ADDRESSES = {STABLE: "10.0.0.1", CANARY: "10.0.0.2", ARM: "10.0.0.3"}


def witness_with(**settings):
    return Elbv2Witness(Elbv2Settings(type="elbv2", **settings), AwsClients())


def service(name, **spec):
    metadata = {"namespace": "shop", "name": name}
    spec = {"type": "NodePort", "ports": [{"port": 80}], **spec}
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}


def slice_of(service, *addresses):
    return workloads.endpoint_slice("shop", service, *addresses)


def only(*addresses):
    return Endpoints(frozenset(addresses), 1, frozenset(addresses))


class Release:
    """One Rollout with its own Ingress, which has listeners on 80 and 443."""

    def __init__(self, controller, name="front", witness=None, **annotations):
        case = CASES[0]
        config, objects = case.config.replace("front", name), case.objects.replace("front", name)
        case = replace(case, config=config, objects=objects)
        router = case.build()
        self.router = AlbRouter(replace(router.subject, name=name), router.config)
        self.ingress = case.load()[0]
        annotations = {"target-type": "ip"} | annotations
        self.ingress["metadata"]["annotations"] |= {
            f"{PREFIX}/{key}": value for key, value in annotations.items()
        }
        self.controller = controller
        self.witness = witness or witness_with(calls_per_second=100)
        self.splits = []

    def write(self, weight, **more):
        split = split_for(self.router, weight, **more)
        workspace = Workspace(FixedObjects([self.ingress]))
        self.router.write(split, workspace)
        (self.ingress,) = workspace.edited.values()
        self.controller.see(self.ingress)
        endpoints = {b.name: only(ADDRESSES[b.service]) for b in split.backends}
        self.asked = question(
            self.router, split, *self.splits[-1:], objects=[self.ingress], endpoints=endpoints
        )
        self.splits.append(split)
        return self

    def answer(self):
        return answer(self.witness, self.asked)

    def says(self, text):
        def check():
            assert text in self.answer()

        eventually(check, timeout=10)
        return self


@pytest.fixture
def controller(aws):  # noqa: F811
    with AlbController(aws) as running:
        running.see(*map(service, ADDRESSES), *(slice_of(*each) for each in ADDRESSES.items()))
        yield running


@pytest.fixture
def release(controller):
    return Release(controller).write(0).says("confirmed")


def test_applies_without_being_configured():
    router = CASES[0].build()
    assert "elbv2" in [w.type for w in registry.build([], AwsClients()) if w.applies(router)]


def test_waits_for_the_one_listener_that_lags(controller, release):
    controller.pause(443)
    release.write(30).says("listener 443")
    assert release.answer().endswith("sends front.example.com/ to canary 0, stable 100")
    consistently(lambda: "listener 443" in release.answer(), 0.3)
    controller.resume(443)
    release.says("confirmed")


def test_a_reading_from_before_the_write_is_not_used(controller, release):
    release.write(30)
    controller.pause()
    assert "canary 30" in release.write(0).answer()


def test_a_confirmed_split_is_still_watched(controller, release):
    asked = release.asked
    release.write(30).asked = asked
    release.says("canary 30")


def test_an_arm_is_part_of_the_split(controller, release):
    release.write(10, arm=0).says("confirmed")
    controller.pause()
    release.write(10).says("arm 0, canary 10, stable 90")


def test_a_header_route_is_confirmed_as_it_comes_and_goes(controller, release):
    for routes, reason in ([HEADER_ROUTE], "sends header route testers to"), ([], "was removed"):
        controller.pause()
        release.write(0, routes=routes).says(reason)
        controller.resume()
        release.says("confirmed")


def test_a_header_route_behind_the_weighted_rule_is_not_confirmed(controller, release):
    shadowed = json.loads(json.dumps(release.write(20, routes=[HEADER_ROUTE]).ingress))
    shadowed["spec"]["rules"][0]["http"]["paths"].reverse()
    controller.see(shadowed)
    release.says("sends header route testers to canary 20, stable 80")


def test_a_header_route_that_someone_took_out_of_the_ingress_is_not_confirmed(controller, release):
    del release.write(20, routes=[HEADER_ROUTE]).ingress["spec"]["rules"][0]["http"]["paths"][1]
    controller.see(release.ingress)
    release.says("sends header route testers to canary 20, stable 80")


def test_stickiness_is_part_of_the_split(controller, release):
    controller.pause()
    sticky = {"stickiness_config": Stickiness(enabled=True, duration_seconds=60)}
    release.router.config = release.router.config.model_copy(update=sticky)
    release.write(0).says("stickiness")
    controller.resume()
    release.says("confirmed")


def test_an_earlier_ingress_of_the_group_that_takes_our_requests_is_noticed(controller):
    ours = Release(controller, **{"group.name": "all", "group.order": "2"})
    ours.write(20).says("confirmed")
    other = Release(controller, "other", **{"group.name": "all", "listen-ports": '[{"HTTP": 81}]'})
    other.write(20)
    ours.write(30).says("confirmed")
    del other.ingress["spec"]["rules"][0]["host"]
    other.ingress["metadata"]["annotations"][f"{PREFIX}/listen-ports"] = '[{"HTTP": 80}]'
    other.write(20)
    ours.write(20).says("ahead of ours that sends front.example.com/ to shop/other-web-canary")


def test_a_listener_that_only_redirects_is_passed_over(controller):
    Release(controller, **{"ssl-redirect": "443"}).write(20).says("confirmed")


def test_a_listener_that_does_not_exist_yet_is_waited_for(controller):
    controller.pause(443)
    Release(controller).write(20).says("has no listener on port 443")


def test_a_default_backend_is_found_in_the_default_rule(controller):
    release = Release(controller)
    spec = release.ingress["spec"]
    spec["defaultBackend"] = spec.pop("rules")[0]["http"]["paths"][1]["backend"]
    release.write(20).says("confirmed")
    controller.pause()
    release.write(40).says("sends unmatched requests to canary 20, stable 80")


def test_targets_must_be_healthy_pods_of_the_revision(controller, release):
    controller.health["10.0.0.2"] = ("initial", "Elb.InitialHealthChecking")
    release.write(20).says("target group of web-canary does not have enough healthy targets")
    controller.health = {"10.9.9.9": ("unhealthy", "Target.Timeout")}
    controller.see(slice_of(CANARY, "10.0.0.2", "10.9.9.9"))
    release.says("still has pods of another revision")
    controller.health = {"10.9.9.9": ("draining", "Target.DeregistrationInProgress")}
    release.says("confirmed")


def test_unused_targets_are_enough_only_at_weight_zero(controller):
    controller.health["10.0.0.2"] = ("unused", "Target.NotInUse")
    Release(controller).write(0).says("confirmed").write(5).says("healthy targets")


def test_a_new_revision_at_weight_zero_needs_its_targets(release):
    before = release.asked.split
    moved = before.backends[0], before.backends[1].model_copy(update={"revision": "v9"})
    release.asked = replace(
        release.write(0).asked,
        split=before.model_copy(update={"backends": moved}),
        endpoints={"stable": only("10.0.0.1"), "canary": only("10.0.0.9")},
    )
    release.says("web-canary still has pods of another revision")


def test_a_split_that_only_repoints_a_backend_reads_that_target_group_alone(controller, release):
    stable, canary = release.asked.split.backends
    moved = release.asked.split.model_copy(
        update={"backends": (stable, canary.model_copy(update={"revision": "v9"}))}
    )

    def readings(**changes):
        release.asked = replace(release.write(0).asked, **changes)
        controller.aws.calls.clear()
        release.says("confirmed")
        return [call.operation for call in controller.aws.calls].count("DescribeTargetHealth")

    assert readings(split=moved) == 1
    # The same split is written again after someone's edit, which may have been of any selector.
    controller.health["10.0.0.1"] = ("unhealthy", "Target.Timeout")
    release.write(0).says("web-stable does not have enough healthy targets")


def test_traffic_may_leave_a_backend_that_is_failing(controller, release):
    release.write(50).says("confirmed")
    controller.health["10.0.0.2"] = ("unhealthy", "Target.Timeout")
    release.write(0).says("confirmed")


def test_instance_targets_need_a_healthy_node(controller):
    release = Release(controller, **{"target-type": "instance"}).write(20).says("confirmed")
    controller.health["i-0123456789abcdef0"] = ("unhealthy", "Target.Timeout")
    release.write(40).says("has no healthy node")


def test_replaced_target_groups_are_followed(controller, release):
    controller.replace_groups()
    release.write(20).says("confirmed")


def test_another_tag_key_is_a_setting(controller):
    controller.tag_key = key = "ingress.eks.amazonaws.com/resource"
    Release(controller).write(20).says(f"with {key}, so set the witness's `tagKey`")
    Release(controller, witness=witness_with(tag_key=key, calls_per_second=100)).write(20).says(
        "confirmed"
    )


@pytest.mark.parametrize("ports", ['[{"HTTP": 80}]', "[]"], ids=["listed", "by default"])
def test_a_controller_that_is_behind_is_not_taken_for_another_tag_key(controller, ports):
    Release(controller, "other", **{"group.name": "all"}).write(0)
    controller.pause()
    release = Release(controller, **{"group.name": "all", "listen-ports": ports}).write(0)
    assert "tagKey" not in release.says("the controller is behind").answer()


def test_refusals_name_their_cause_in_words_that_do_not_change(controller, release):
    controller.aws.deny("DescribeTargetHealth")
    release.write(20).says("denies elasticloadbalancing:DescribeTargetHealth: allow it in")
    controller.aws.throttle()
    first = release.write(30).says("AWS is throttling").answer()
    calls = len(controller.aws.calls)
    consistently(lambda: release.answer() == first, 0.5)
    assert len(controller.aws.calls) == calls
    controller.aws.allow()
    release.says("confirmed")


def test_missing_credentials_are_named(controller, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    Release(controller).write(0).says("there are no AWS credentials")


def test_the_region_comes_from_the_hostname_or_is_asked_for(controller, monkeypatch):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    release = Release(controller).write(0).says("confirmed")
    release.ingress["status"] = {"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}
    release.says("no AWS region is set")
    del release.ingress["status"]
    release.says("has no load balancer in its status")


def test_pages_and_batches_and_then_reads_only_what_changes(controller, monkeypatch):
    monkeypatch.setattr("routers.witnesses.elbv2.balancer._PAGE_SIZE", 7)
    for index in range(8):
        Release(controller, f"alone-{index}").write(0)
    *_, last = [Release(controller, f"a{i:02}", **{"group.name": "g"}).write(0) for i in range(11)]
    last.says("confirmed")
    made = [call.operation for call in controller.aws.calls]
    assert made.count("DescribeLoadBalancers") == made.count("DescribeTags") == 2
    policy = json.loads((Path(__file__).parents[3] / "config/iam-policy.json").read_text())
    assert {f"elasticloadbalancing:{op}" for op in made} == set(policy["Statement"][0]["Action"])
    last.write(20).says("confirmed")
    later = {call.operation for call in controller.aws.calls[len(made) :]}
    assert later == {"DescribeRules", "DescribeTargetHealth"}


@pytest.mark.parametrize("count", [4, pytest.param(100, marks=pytest.mark.slow)])
def test_rollouts_on_one_load_balancer_share_five_calls_a_second(controller, count):
    witness = witness_with()
    releases = [Release(controller, f"a{i}", witness, **{"group.name": "g"}) for i in range(count)]
    waiting = [release.write(0).write(20) for release in releases]
    with ThreadPoolExecutor(4) as pool:
        deadline = time.monotonic() + 120
        while waiting and time.monotonic() < deadline:
            answers = list(pool.map(Release.answer, waiting))
            waiting = [r for r, said in zip(waiting, answers, strict=True) if said != "confirmed"]
            time.sleep(witness.interval)
    assert not waiting
    assert controller.aws.busiest_second() <= 5


def test_follows_a_real_api_server(sandbox, namespace, load_balancer):  # noqa: F811
    release = Release(load_balancer)
    router = AlbRouter(replace(release.router.subject, namespace=namespace), release.router.config)
    release.ingress["metadata"]["namespace"] = namespace
    workspace, split = Workspace(FixedObjects([release.ingress])), split_for(router, 25)
    router.write(split, workspace)
    pods = [workloads.replica_set(version) for version in ("v1", "v2")]
    services = workloads.service(STABLE, "v1"), workloads.service(CANARY, "v2")
    for each in services:
        each["spec"]["ports"][0]["port"] = 80
    sandbox.apply(*pods, *services, *workspace.edited.values(), namespace=namespace)

    def confirmed():
        found = sandbox.client.list(POD, namespace)
        assert len(found) == 2
        stable, canary = (only(pod["status"].get("podIP")) for pod in found)
        live = [sandbox.client.get(INGRESS.key(namespace, "front"))]
        asked = question(
            router, split, objects=live, endpoints={"stable": stable, "canary": canary}
        )
        assert answer(release.witness, asked) == "confirmed"

    eventually(confirmed)
    assert load_balancer.weights(namespace, "front", 443) == {STABLE: 75, CANARY: 25}
