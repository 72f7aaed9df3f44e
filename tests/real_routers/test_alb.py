"""What is particular to the AWS load balancer controller. RECORD=VERSION keeps AWS's replies."""

import json
import os
import time
from contextlib import ExitStack

import boto3
import pytest

from plans.objects import INGRESS, POD, dig
from tests.support import gates, workloads
from tests.support.alb_situations import HOST, RECORDED, SITUATIONS, VERSIONS, Tape, rules_by_port
from tests.support.apps import PAUSE, weight
from tests.support.fake_aws.api import REGION
from tests.support.fake_aws.rules import PREFIX
from tests.support.pods import pods
from tests.support.waiting import consistently, eventually

pytestmark = pytest.mark.real_routers("alb-ip")


@pytest.mark.parametrize("dynamic", [False, True], ids=["whole", "dynamic"])
def test_a_gate_that_cannot_pass_does_not_block_an_abort(app, team, router, dynamic):
    app.canary(weight(25), PAUSE, dynamicStableScale=dynamic, maxUnavailable=0)
    with app.under_load():
        with router.health.first_checks_delayed():
            began = time.monotonic()
            gates.strand_stable_pods(team, lambda: app.push("v2", replicas=4))
            # Until the controller has seen the Service move, it would still pass the gates.
            stable = {dig(pod, "status", "podIP") for pod in pods(team, "v1").values()}
            eventually(lambda: stable & router.health.deregistered_since(began))
        app.paused("v2", 25)
        consistently(lambda: gates.held_back(team, "v1"), seconds=3)
        team.give("abort")
        app.settled("v1", "Degraded")
        eventually(lambda: not gates.held_back(team, "v1"))


def test_a_canary_from_0_to_100_is_blue_green_without_a_gap(app, team, router):
    app.canary({"setCanaryScale": {"weight": 100}}, PAUSE)
    with app.under_load():
        commit = app.push("v2")
        app.paused("v2", 0, commit=commit)
        team.give("promote")
        app.settled("v2", commit=commit)


def test_a_blue_green_switch_has_the_gap_that_is_warned_of(app, team, router):
    app.blue_green(autoPromotionEnabled=False)
    app.deploy()
    assert "without a healthy pod" in str(team.source()["warnings"])
    commit, load = app.push("v2"), router.load(team.namespace)
    team.wait(phase="Paused", commit=commit, timeout=60)
    with router.health.first_checks_delayed():
        team.give("promote")
        team.wait(says="Elb.InitialHealthChecking", timeout=60)
        assert load.sample(10).failures == {"HTTP 503": 10}
    team.wait(phase="Healthy", timeout=60)
    assert load.sample(10).share("v2") == 100


@pytest.mark.timeout(900)
def test_listeners_and_verdicts(router):
    client = boto3.client(
        "elbv2",
        REGION,
        endpoint_url=router.aws.env["AWS_ENDPOINT_URL"],
        aws_access_key_id="sandbox",
        aws_secret_access_key="sandbox",
    )
    lines = []
    for situation in SITUATIONS:
        with ExitStack() as stack:
            if situation.canary_health:
                stack.enter_context(router.failing_checks(situation.namespace, "v2"))
            lines.append(_observe(router, client, situation, *_set_up(router, situation)))
    if version := os.environ.get("RECORD"):
        text = "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in lines)
        (RECORDED / f"aws-load-balancer-controller-{version}.jsonl").write_text(text)


def _set_up(router, situation):
    sandbox, namespace = router.sandbox, situation.namespace
    sandbox.create_namespace(namespace)
    pods = map(workloads.replica_set, VERSIONS.values())
    sandbox.apply(*pods, *situation.services(), namespace=namespace)
    placement = dict(router.placement)

    def write(split):
        for each in situation.ingresses(split, **placement):
            if f"{PREFIX}/ssl-redirect" in (notes := each["metadata"]["annotations"]):
                notes[f"{PREFIX}/certificate-arn"] = router.certificate
            sandbox.apply(each)

    def hostname():
        ingress = sandbox.client.get(INGRESS.key(namespace, "front"))
        listed = dig(ingress, "status", "loadBalancer", "ingress")
        return listed and listed[0]["hostname"]

    def addresses():
        found = [dig(pod, "status", "podIP") for pod in sandbox.client.list(POD, namespace)]
        assert len(list(filter(None, found))) == len(VERSIONS)
        return dict(zip(VERSIONS, found, strict=True))

    write(situation.splits[0])
    found = eventually(hostname, timeout=60), eventually(addresses)
    write(situation.splits[1])
    eventually(lambda: situation.logs in router.log.read_text())
    return found


def _observe(router, client, situation, hostname, addresses):
    def says_it():
        tape = Tape({}, client)
        assert situation.says in situation.verdict(tape, hostname, addresses)
        rules_by_port(tape, hostname)
        return tape

    def has_the_weight():
        rules = (rule for each in rules_by_port(client, hostname).values() for rule in each)
        return any(weight == 30 for rule in rules for _, weight in rule.groups)

    print(situation.name)
    if situation.serves is not None and not situation.logs:
        eventually(has_the_weight, timeout=60)
    tape = eventually(says_it, timeout=60)
    if situation.serves is not None:
        assert router.load_on(hostname, HOST).sample(100).share("v2") == situation.serves
    for reply in tape.replies.values():
        if "LoadBalancers" in reply:
            ours = (each for each in reply["LoadBalancers"] if each["DNSName"] == hostname)
            kept = ("LoadBalancerArn", "DNSName", "Type")
            reply["LoadBalancers"] = [{field: each[field] for field in kept} for each in ours]
    return [situation.name, {"hostname": hostname, "addresses": addresses, "replies": tape.replies}]
