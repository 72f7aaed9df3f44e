"""The `envoy` and `apisix` witnesses, against recorded replies or else stand-ins."""

import math
from dataclasses import replace
from functools import partial

import pytest

from plans.objects import POD, SERVICE, dig
from plans.traffic import HeaderMatch, Matcher
from routers.base import Feature
from routers.gateway.config import HTTP_ROUTE
from routers.istio.config import DESTINATION_RULE, VIRTUAL_SERVICE
from routers.witnesses.base import NotConfirmed
from tests.routers.cases import ambassador, apisix, gateway, istio
from tests.support import apisix_dumps, envoy_dumps, workloads
from tests.support.admin_servers import AdminServer, in_cluster, of_kind
from tests.support.envoy_replies import envoy_gateway, istio_gateway, istio_sidecar
from tests.support.mesh import endpoints_of
from tests.support.proxies import verdict
from tests.support.rigs import Rig
from tests.support.router_cases import ARM, CANARY, HEADER_ROUTE, NAMESPACE, STABLE
from tests.support.waiting import eventually

ISTIO = {"type": "envoy", "controlPlane": "istio"}
EMISSARY = {"type": "envoy", "controlPlane": "emissary"}
GATEWAY = {"type": "envoy", "controlPlane": "envoy-gateway"}
APISIX = {"type": "apisix"}

GATEWAY_CASES = {case.name: case for case in gateway.CASES}
STREAMS_ON_GATEWAY = istio.changed(istio.STREAMS, "spec:\n", "spec:\n  gateways: [shop/public]\n")


def on_istio(name):
    case = istio.changed(
        GATEWAY_CASES[name], "{name: edge}", "{name: edge, namespace: istio-system}"
    )
    return case, ISTIO | {"routers": ["gateway"]}, istio_gateway


SETUPS = {
    "istio-hosts": (istio.HOSTS, ISTIO, istio_gateway),
    "istio-subsets": (istio.SUBSETS, ISTIO, istio_sidecar),
    "istio-delegate": (istio.DELEGATE, ISTIO, istio_gateway),
    "istio-streams": (STREAMS_ON_GATEWAY, ISTIO, istio_gateway),
    "istio-sidecar": (istio.STREAMS, ISTIO, istio_sidecar),
    "istio-http-route": on_istio("gateway-http"),
    "istio-mirrored-rule": on_istio("gateway-whole-rule-mirror"),
    "istio-grpc-route": on_istio("gateway-grpc"),
    "istio-tcp-route": on_istio("gateway-tcp"),
    "emissary": (ambassador.CASES[1], EMISSARY, envoy_dumps.emissary),
    "gateway-http": (GATEWAY_CASES["gateway-http"], GATEWAY, envoy_gateway),
    # The daemon's tests use it, so it must do as the real one does.
    "gateway-stand-in": (GATEWAY_CASES["gateway-http"], GATEWAY, envoy_dumps.envoy_gateway),
    "gateway-grpc": (GATEWAY_CASES["gateway-grpc"], GATEWAY, envoy_gateway),
    "gateway-grpc-clusters": (
        GATEWAY_CASES["gateway-grpc"],
        GATEWAY,
        partial(envoy_dumps.envoy_gateway, cluster_per_backend=True),
    ),
    "gateway-tcp": (GATEWAY_CASES["gateway-tcp"], GATEWAY, envoy_gateway),
    "apisix-2": (apisix.CASES[0], APISIX, apisix_dumps.apisix),
    "apisix-1": (apisix.CASES[0], APISIX, partial(apisix_dumps.apisix, version=1)),
}


def rigs(feature=None):
    def supports(case):
        return feature in case.build().features and feature not in case.without

    chosen = {name: setup for name, setup in SETUPS.items() if not feature or supports(setup[0])}
    return pytest.mark.parametrize("rig", chosen.values(), ids=chosen, indirect=True)


@pytest.fixture
def rig(request):
    with Rig(*request.param) as running:
        yield running


@rigs()
def test_each_step_waits_for_the_replica_that_is_behind(rig):
    assert rig.asker.applies(rig.router)
    rig.confirm()
    for weight in (1, 30, 100, 0):
        rig.change(weight)


@rigs()
def test_an_arm_is_confirmed_as_it_comes_and_goes(rig):
    rig.change(10, arm=15)
    rig.change(10, arm=20)
    rig.change(10)


@rigs()
def test_a_new_revision_behind_the_same_weights_must_be_seen(rig):
    rig.change(20)
    assert "still has pods of another revision" in rig.change(20, canary="v3")


@pytest.mark.parametrize(
    "rig", [SETUPS[name] for name in ("istio-subsets", "emissary", "apisix-2")], indirect=True
)
def test_a_backend_is_checked_before_it_has_weight(rig):
    assert "still has pods of another revision" in rig.change(0, canary="v3")


@rigs(Feature.HEADER_ROUTES)
def test_a_header_route_is_confirmed_as_it_comes_changes_and_goes(rig):
    other = HeaderMatch(name="X-Beta", matcher=Matcher(type="prefix", value="1."))
    wider = HEADER_ROUTE.model_copy(update={"headers": (*HEADER_ROUTE.headers, other)})
    for routes in ([HEADER_ROUTE], [wider], [HEADER_ROUTE], []):
        rig.change(0, routes=routes)


@rigs(Feature.MIRROR_ROUTES)
def test_a_mirror_is_confirmed_as_it_comes_changes_and_goes(rig):
    mirror = rig.case.mirror_route
    rig.change(0, routes=[mirror])
    rig.change(40, routes=[mirror])
    rig.change(40, routes=[mirror.model_copy(update={"percentage": 80})])
    rig.change(40)


@rigs()
def test_an_error_is_not_a_confirmation(rig):
    rig.second.status = 503
    rig.refuses("answered 503")


@pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)
def test_a_proxy_without_the_route_does_not_confirm(setup):
    case, settings, render = setup
    with Rig(case, settings, lambda objects: render([])) as rig:
        rig.refuses("does not have")


@rigs()
def test_objects_that_were_changed_back_do_not_vouch_for_the_old_split(rig):
    at_rest = rig.users, rig.made
    rig.write(30)
    rig.users, rig.made = at_rest
    rig.refuses()


def test_a_lagging_proxy_confirms_in_the_end():
    with Rig(*SETUPS["istio-hosts"]) as rig:
        rig.second.lag = math.inf
        rig.write(30)
        rig.refuses("has stable 100% in http route primary of VirtualService shop/web")
        rig.second.lag = 0.1

        def confirmed():
            try:
                rig.confirm()
            except NotConfirmed:
                return False
            return True

        eventually(confirmed)


def only(name):
    return lambda objects: istio_sidecar(
        [o for o in objects if o["kind"] != "VirtualService" or o["metadata"]["name"] == name]
    )


def test_every_virtual_service_is_needed_unless_the_witness_is_partial():
    with Rig(istio.STREAMS, ISTIO, only("secure")) as rig:
        rig.refuses("tcp route of VirtualService shop/plain")
    with Rig(istio.STREAMS, ISTIO | {"partial": True}, only("secure")) as rig:
        rig.change(30)
    with Rig(istio.STREAMS, ISTIO | {"partial": True}, only("neither")) as rig:
        rig.refuses("does not have")


def test_a_mapping_behind_one_of_higher_precedence_is_not_confirmed():
    def outranked(objects):
        spec = {"prefix": "/", "service": "legacy", "precedence": 1}
        legacy = {"kind": "Mapping", "metadata": {"namespace": NAMESPACE}, "spec": spec}
        return envoy_dumps.emissary([legacy, *objects])

    with Rig(ambassador.CASES[1], EMISSARY, outranked) as rig:
        rig.write(30)
        rig.refuses("because a Mapping for / is ahead of it")


def test_a_rule_behind_another_route_on_envoy_gateway_is_not_confirmed():
    def outranked(objects):
        (route,) = of_kind(objects, "HTTPRoute")
        spec = route["spec"] | {"rules": [{"backendRefs": [{"name": STABLE, "port": 80}]}]}
        metadata = {"name": "legacy", "namespace": NAMESPACE}
        return envoy_gateway([route | {"metadata": metadata, "spec": spec}, *objects])

    with Rig(GATEWAY_CASES["gateway-http"], GATEWAY, outranked) as rig:
        rig.write(30)
        rig.refuses("because httproute/shop/legacy/rule/0 is ahead of it")
        rig.write(0)
        rig.confirm()


def test_a_mapping_that_left_its_group_is_noticed():
    def astray(objects):
        return envoy_dumps.emissary(
            [
                obj | {"spec": obj["spec"] | {"prefix": "/old/"}}
                if obj["kind"] == "Mapping" and "weight" in obj["spec"]
                else obj
                for obj in objects
            ]
        )

    with Rig(ambassador.CASES[1], EMISSARY, astray) as rig:
        rig.refuses("has no route to canary")


def test_emissary_leaves_endpoints_to_kube_proxy_without_the_endpoint_resolver():
    case = ambassador.CASES[0]
    case = replace(case, objects=case.objects.replace("  resolver: endpoint\n", ""))
    with Rig(case, EMISSARY, envoy_dumps.emissary) as rig:
        assert "canary 30%" in (rig.change(30) and rig.change(60))
        service = rig.users[SERVICE.key(NAMESPACE, STABLE)]
        assert rig.asker.confirm_service(service, endpoints_of("v1")) is False


def test_apisix_dropping_a_backend_without_a_service_is_noticed():
    def without_arm(objects):
        return apisix_dumps.apisix([obj for obj in objects if obj["metadata"]["name"] != ARM])

    with Rig(apisix.CASES[0], APISIX, without_arm) as rig:
        rig.write(10, arm=0)
        rig.refuses("has the weights 90/10 in rule api")


@pytest.mark.parametrize("rig", [SETUPS["istio-hosts"], SETUPS["emissary"]], indirect=True)
def test_a_selector_move_is_seen_without_a_router(rig):
    service = rig.users[SERVICE.key(NAMESPACE, CANARY)]
    assert rig.asker.confirm_service(service, endpoints_of("v2"))
    with pytest.raises(NotConfirmed, match="another revision"):
        rig.asker.confirm_service(service, endpoints_of("v3"))
    elsewhere = service | {"metadata": {"name": CANARY, "namespace": "other"}}
    assert rig.asker.confirm_service(elsewhere, endpoints_of("v2")) is False


@pytest.mark.parametrize("name", ["gateway-http", "gateway-grpc-clusters", "gateway-tcp"])
def test_a_selector_move_is_seen_on_envoy_gateway_without_a_router(name):
    def serves(service, revision):
        obj = rig.users[SERVICE.key(NAMESPACE, service)]
        return rig.asker.confirm_service(obj, endpoints_of(revision), rig.workspace())

    with Rig(*SETUPS[name]) as rig:
        assert serves(STABLE, "v1")
        assert "another revision" in verdict(serves, STABLE, "v3")
        assert serves("web", "v1") is False
        # Only the HTTPRoute gives the canary weight at rest, in a rule for previews.
        assert serves(CANARY, "v2") is (name == "gateway-http")


def test_a_route_that_envoy_gateway_has_accepted_is_awaited_without_a_router():
    def without_routes(_):
        return envoy_gateway([])

    def serves(witness):
        stable = rig.users[SERVICE.key(NAMESPACE, STABLE)]
        return witness.confirm_service(stable, endpoints_of("v1"), rig.workspace())

    with Rig(GATEWAY_CASES["gateway-http"], GATEWAY, without_routes) as rig:
        assert serves(rig.asker) is False
        parent = {
            "controllerName": "gateway.envoyproxy.io/gatewayclass-controller",
            "conditions": [{"type": "Accepted", "status": "True"}],
        }
        rig.users[HTTP_ROUTE.key(NAMESPACE, "web")]["status"] = {"parents": [parent]}
        assert verdict(serves, rig.asker).endswith("does not have rule 0 of HTTPRoute shop/web")
        assert serves(rig.witness(GATEWAY | {"partial": True}, rig.first)) is False


def test_a_witness_speaks_only_for_its_control_planes_router():
    with Rig(*SETUPS["emissary"]) as rig:
        assert not rig.asker.applies(istio.HOSTS.build())
        assert not rig.witness(APISIX, rig.first).applies(rig.router)


def test_a_stand_in_follows_the_objects_and_pods_of_a_cluster(sandbox, namespace):
    objects = [workloads.replica_set("v1"), workloads.service("web", "v1")]
    sandbox.apply(*objects, namespace=namespace)
    live = in_cluster(sandbox.client, namespace, VIRTUAL_SERVICE, DESTINATION_RULE)

    def has_the_pod():
        ready = [dig(pod, "status", "podIP") for pod in sandbox.client.list(POD, namespace)]
        return any(f"'{address}'" in str(proxy.replies()) for address in ready if address)

    with AdminServer(envoy_dumps.istio, live) as proxy:
        eventually(has_the_pod)
