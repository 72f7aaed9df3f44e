"""Variations on replies that were recorded from Traefik."""

import pytest

from plans.objects import clone
from plans.workspace import FixedObjects, Workspace
from routers.witnesses.traefik.rules import alternatives, covers
from tests.routers.cases import gateway, nginx
from tests.support import routes, workloads
from tests.support.proxies import verdict, witness
from tests.support.replays import Replay
from tests.support.situations import placed, split

PROXY = "traefik-3.7.1"


def named(replay, part, word):
    return next(each for name, each in replay.reply[part].items() if word in name)


def test_every_listener_must_hold_the_whole_split():
    with Replay(PROXY, "gateway") as traefik:
        first = clone(traefik.reply)
        traefik.rename(("-ep-web-", "-ep-tls-"), (r'\["web"\]', '["tls"]'))
        for part in ("routers", "services"):
            traefik.reply[part] |= first[part]
        assert traefik.ask() == "confirmed"
        children = named(traefik, "services", "-ep-tls-")["weighted"]["services"]
        children[0]["weight"], children[1]["weight"] = 90, 10
        assert traefik.ask().endswith("has the weights 90, 10")


@pytest.mark.parametrize(
    ("edit", "ending"),
    [
        (lambda t: t.rename(("shop-canary", "shop-other")), "does not lead to canary"),
        (lambda t: t.rename(('"UP"', '"DOWN"')), "stable has no endpoints"),
        (
            lambda t: named(t, "services", "-wrr").update(status="disabled", error=["broken"]),
            "is disabled: broken",
        ),
        (lambda t: t.reply.clear(), "HTTPRoute shop/app is not being served"),
        (lambda t: setattr(t, "reply", []), "in a form that is not understood"),
    ],
)
def test_a_broken_route_is_not_confirmed(edit, ending):
    with Replay(PROXY, "gateway") as traefik:
        edit(traefik)
        assert traefik.ask().endswith(ending)


# No program of these versions was at hand. The names are from Traefik's source and docs.
LENGTHS = [
    ("shop-app-stable-8080", "shop-4-app-3-stable-6-8080-4"),
    ("shop-app-rule", "shop-4-app-3-rule"),
    ('"ingressName"', '"name"'),
]
SAFE_NAMING = [
    (r'shop-app(?=@|")', "shop_app"),
    ("shop-stable-8080", "shop_app_wrr_0_shop_stable_8080"),
    ("shop-canary-8080", "shop_app_wrr_1_shop_canary_8080"),
]
RULE = "httproute-shop-app-gw-default-sandbox-ep"
NAMINGS = {
    "3.7.17": ("weight", LENGTHS),
    "3.7.17 with a header": ("exact header", LENGTHS),
    "safeNaming": ("service", SAFE_NAMING),
    "3.1": ("gateway", [(RULE, "shop-app-sandbox"), ("-http-8080", "-8080")]),
    "ListenerSet": ("gateway", [("-gw-", "-ls-")]),
}


@pytest.mark.parametrize("naming", NAMINGS)
def test_other_namings_are_read_alike(naming):
    name, replacements = NAMINGS[naming]
    with Replay(PROXY, name) as traefik:
        traefik.rename(*replacements)
        if naming == "ListenerSet":
            traefik.objects = clone(traefik.objects)
            traefik.objects[0]["spec"]["parentRefs"][0]["kind"] = "ListenerSet"
        assert traefik.ask() == "confirmed"
        assert "30" in traefik.ask(split(60))
        assert traefik.serves("stable")
        assert "another revision" in verdict(traefik.serves, "stable", "canary")


def test_names_that_say_nothing_leave_it_to_the_addresses():
    with Replay(PROXY, "service") as traefik:
        traefik.rename(("shop-stable-8080", "0a1b"), ("shop-canary-8080", "2c3d"))
        assert traefik.ask() == "confirmed"
        assert "2c3d@kubernetescrd, whose name is not" in verdict(traefik.serves, "stable")


def test_names_that_do_not_tell_rules_apart_block_and_say_so():
    with Replay(PROXY, "gateway") as traefik:
        traefik.rename((f"{RULE}-web-0", "shop-app-sandbox-web"))
        assert "from Traefik 3.1" in traefik.ask()


def test_a_like_named_service_is_not_ours():
    with Replay(PROXY, "at rest") as traefik:
        traefik.rename(("shop-app-stable", "shop-app-very-other"))
        traefik.objects += placed([workloads.service("very-other")])
        assert traefik.serves("other") is False


@pytest.mark.parametrize(("name", "kind"), [("at rest", "Ingress"), ("gateway", "HTTPRoute")])
def test_a_service_whose_route_is_not_served_yet_is_not_confirmed(name, kind):
    accepted = {"type": "Accepted", "status": "True"}
    parent = {"controllerName": "traefik.io/gateway-controller", "conditions": [accepted]}
    with Replay(PROXY, name) as traefik, Replay(PROXY, name, routers=["traefik"]) as limited:
        for each in (traefik, limited):
            each.objects[0] = each.objects[0] | {"status": {"parents": [parent]}}
            each.reply["routers"] = {}
        assert verdict(traefik.serves, "stable").endswith(f"{kind} shop/app is not being served")
        assert traefik.serves("other") is False
        assert limited.serves("stable") is False


@pytest.mark.parametrize("group", ["traefik.io", "traefik.containo.us"])
def test_a_balancer_that_is_named_after_its_ingress_route_is_that_of_its_service(group):
    with Replay(PROXY, "beside a narrower route") as traefik:
        [route] = traefik.situation.older
        [preview] = placed([workloads.service("preview", "v2")])
        traefik.objects += [route | {"apiVersion": f"{group}/v1alpha1"}, preview]
        assert traefik.serves("other")
        assert "Service other still has pods of another" in verdict(
            traefik.serves, "other", "canary"
        )
        objects, wanted = Workspace(FixedObjects(traefik.objects)), traefik.endpoints["canary"]
        assert traefik.witness.confirm_service(preview, wanted, objects, None) is False


@pytest.mark.parametrize(("version", "is_awaited"), [("2.11.2", True), ("3.7.1", False)])
def test_a_route_of_the_former_group_is_awaited_on_traefik_2(version, is_awaited):
    _, route = routes.traefik_split("old.example.com")
    route["apiVersion"] = "traefik.containo.us/v1alpha1"
    route["spec"]["routes"][0]["services"] = [{"name": "other", "port": workloads.PORT}]
    with Replay(PROXY, "service") as traefik:
        traefik.objects += placed([route])
        traefik.reply["Version"] = version
        if is_awaited:
            assert verdict(traefik.serves, "other").endswith("shop/app is not being served")
        else:
            assert traefik.serves("other") is False


def test_a_split_is_read_behind_a_mirror():
    with Replay(PROXY, "gateway") as traefik:
        router = named(traefik, "routers", "shop-app")
        mirror = {"status": "enabled", "mirroring": {"service": router["service"]}}
        traefik.reply["services"]["copying@kubernetesgateway"] = mirror
        router["service"] = "copying"
        assert traefik.ask() == "confirmed"
        assert traefik.ask(split(60)).endswith("has the weights 70, 30")


def test_a_rival_blocks_neither_an_abort_nor_taking_over_from_it():
    with Replay(PROXY, "behind a pattern") as traefik:
        traefik.rename(('"weight": 70', '"weight": 100'), ('"weight": 30', '"weight": 0'))
        assert traefik.ask(split(0), split(30)) == "confirmed"
        assert traefik.ask(split(0)) == "confirmed"
        traefik.rename(
            ('"weight": 0', '"weight": X'), ('"weight": 100', '"weight": 0'), ("X}", "100}")
        )
        assert "takes the requests" in traefik.ask(split(100), split(0))


def test_a_redirect_is_a_rival_only_if_it_leaves_no_way_in():
    redirect = {"rule": "HostRegexp(`^.+$`)", "priority": 2**62, "service": "noop@internal"}
    with Replay(PROXY, "service") as traefik:
        ours = named(traefik, "routers", "shop-app")
        traefik.reply["routers"]["to-https@internal"] = ours | redirect
        assert traefik.ask().endswith("answers all the requests of TraefikService shop/app")
        ours["using"] = ["web", "websecure"]
        assert traefik.ask() == "confirmed"


@pytest.mark.parametrize(
    ("wider", "narrower", "expected"),
    [
        ("Host(`A.com`)", 'Host("a.com") && PathPrefix("/")', True),
        ("Host(`a.com`) && PathPrefix(`/`)", "Host(`a.com`)", True),
        ("Host(`b.com`, `a.com`)", "Host(`a.com`)", True),
        ("Host(`*.a.com`)", "Host(`x.a.com`)", True),
        ("Host(`*.a.com`)", "Host(`y.x.a.com`)", False),
        ("PathPrefix(`/a`)", "Path(`/a`) || PathPrefix(`/a/`)", True),
        ("Path(`/a`)", "Path(`/a`) || PathPrefix(`/a/`)", False),
        ("PathRegexp(`^/a`)", "PathPrefix(`/a/`)", True),
        ("PathRegexp(`^/a/$`)", "PathPrefix(`/a/`)", False),
        ("Host(`a`) && !Method(`GET`)", "Host(`a`)", False),
        ("!(Path(`/a`) || Path(`/b`))", "!Path(`/b`) && !Path(`/a`)", True),
        ("HeaderRegexp(`X`, `^a`)", 'Header("x","a && b)")', True),
        ("Header(`X`, `a`)", "Header(`Y`, `a`)", False),
        ("HostRegexp(`{host:.+}`)", "Host(`a.com`)", True),
        ("HostRegexp(`{sub}.A.com`)", "Host(`x.a.com`)", True),
        ("HostRegexp(`{sub}.a.com`)", "Host(`y.x.a.com`)", False),
        ("HostRegexp(`^a{2}$`)", "Host(`aa`)", True),
        ("PathPrefix(`/v{n:[0-9]{1}}/`)", "PathPrefix(`/v2/a`)", True),
        ("Path(`/{rest:.*}`)", "PathPrefix(`/a/`)", True),
        ("Path(`/{name}`)", "PathPrefix(`/a`)", False),
        ("PathPrefix(`/a`)", "Path(`/a/{id}`)", True),
        ("PathPrefix(`/{rest:.*}`)", "Host(`a.com`)", True),
        ("PathRegexp(`.*`)", "Host(`a.com`)", True),
        ("PathRegexp(`^/a`)", "Host(`a.com`)", False),
        ("HostRegexp(`.+`)", "PathPrefix(`/a`)", True),
        ("HostRegexp(`.+[.]com`)", "PathPrefix(`/a`)", False),
        ("HostRegexp(`(`)", "Host(`a`)", False),
        ("Host(`a`) &&", "Host(`a`)", False),
    ],
)
def test_whether_one_rule_takes_all_of_another(wider, narrower, expected):
    assert all(covers(wider, each) for each in alternatives(narrower)) is expected


def test_it_can_be_limited_to_some_formats():
    traefik = witness(type="traefik", url="http://127.0.0.1:1", routers=["gateway"])
    assert traefik.applies(gateway.CASES[1].build())
    assert not traefik.applies(nginx.CASES[0].build())
