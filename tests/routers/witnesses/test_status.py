from dataclasses import replace

import pytest

from routers.catalog import UnknownType
from routers.witnesses.registry import build, settings_model
from tests.routers.cases import gateway, nginx
from tests.support.proxies import verdict, witness, written
from tests.support.questions import question
from tests.support.router_cases import split_for

ROUTER = gateway.CASES[0].build()


def parent(name, generation=2, **conditions):
    conditions = {"Accepted": "True", "ResolvedRefs": "True"} | conditions
    return {
        "parentRef": {"kind": "Gateway", "namespace": "shop", "name": name},
        "controllerName": "example.com/controller",
        "conditions": [
            {"type": type, "status": status, "reason": "Why", "observedGeneration": generation}
            for type, status in conditions.items()
        ],
    }


def ask(*parents, weight=30, carried=30, **more):
    [route, *_] = written(ROUTER, split_for(ROUTER, carried), gateway.CASES[0].load())
    route["metadata"]["generation"] = 2
    route["spec"]["parentRefs"].append({"name": "inner"})
    route["status"] = {"parents": list(parents)}
    asked = question(ROUTER, split_for(ROUTER, weight), objects=[route])
    return verdict(witness(type="status").confirm, replace(asked, **more))


@pytest.mark.parametrize(
    ("second", "ending"),
    [
        (parent("inner"), "confirmed"),
        (parent("inner", generation=1), "inner has not reported Accepted for the latest change"),
        (parent("another"), "inner has not reported Accepted for the latest change"),
        (parent("inner", Accepted="False"), "inner reports Accepted=False: Why"),
        (parent("inner", ResolvedRefs="False"), "inner reports ResolvedRefs=False: Why"),
        (parent("inner", PartiallyInvalid="True"), "some of the rules are invalid"),
    ],
)
def test_every_parent_must_accept_this_generation(second, ending):
    assert ask(parent("edge"), second).endswith(ending)


@pytest.mark.parametrize(
    ("second", "alone", "corroborated"),
    [
        (parent("inner", ResolvedRefs="False"), True, True),
        (parent("another"), True, True),
        (parent("inner", Accepted="False"), False, True),
        (parent("inner", PartiallyInvalid="True"), False, True),
        (parent("inner", generation=1), False, False),
    ],
)
def test_the_way_back_waits_only_for_a_parent_that_may_keep_the_weight(second, alone, corroborated):
    def confirms(**more):
        return ask(parent("edge"), second, weight=0, carried=0, **more) == "confirmed"

    earlier = (split_for(ROUTER, 30),)
    assert confirms(earlier=earlier) == alone
    assert confirms(earlier=earlier, corroborated=True) == corroborated
    assert not confirms(corroborated=True), "a first deploy"


def test_the_way_back_needs_some_parent_to_report():
    earlier = (split_for(ROUTER, 30),)
    assert "edge has not reported" in ask(weight=0, carried=0, earlier=earlier, corroborated=True)


def test_an_accepted_route_with_other_weights_is_not_confirmed():
    assert ask(parent("edge"), parent("inner"), weight=60).endswith("does not carry the split")


def test_it_runs_unconfigured_for_routers_that_have_a_status():
    [status] = [each for each in build([], None) if each.applies(ROUTER)]
    assert status.type == "status"
    assert not status.applies(nginx.CASES[0].build())


def test_configuring_it_replaces_the_default():
    built = build([{"type": "status", "rollouts": ["shop/*"]}], None)
    assert [each.settings.rollouts for each in built if each.type == "status"] == [("shop/*",)]


def test_an_unknown_witness_gets_a_suggestion():
    with pytest.raises(UnknownType, match="did you mean ingress-nginx"):
        settings_model("ingress_nginx")
