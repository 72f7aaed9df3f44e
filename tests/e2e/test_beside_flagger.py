"""The same files under the real Flagger (FLAGGER=PATH) and under us. Run by `make test-flagger`."""

import json
import os
import threading
from contextlib import contextmanager
from itertools import groupby

import pytest
import yaml

from daemon.sandbox.node.follow import follow
from daemon.sandbox.traffic.load import Load
from plans.api.policy import WebhookType
from plans.manifests.bundle import assemble
from plans.manifests.documents import parse
from plans.objects import DEPLOYMENT, INGRESS, SERVICE, Kind, annotations_of, dig, key_of, labels_of
from routers import registry
from tests.support import flagger
from tests.support.canned_server import canned_server
from tests.support.real_flagger import Flagger, running_flagger
from tests.support.waiting import consistently, eventually

ROUTES = {
    "nginx": INGRESS,
    "gatewayapi:v1": Kind("gateway.networking.k8s.io", "HTTPRoute"),
    "traefik": Kind("traefik.io", "TraefikService"),
}
ERRORS = """
100 * (sum(rate(http_requests_total{namespace="{{ namespace }}", code="500",
  pod=~"{{ target }}-[0-9a-zA-Z]+(-[0-9a-zA-Z]+)"}[{{ interval }}])) or vector(0))
/ sum(rate(http_requests_total{namespace="{{ namespace }}",
  pod=~"{{ target }}-[0-9a-zA-Z]+(-[0-9a-zA-Z]+)"}[{{ interval }}]))
"""

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(600),
    pytest.mark.skipif(not os.environ.get("FLAGGER"), reason="FLAGGER=PATH is not given"),
]


@pytest.fixture(scope="session")
def controller(sandbox, prometheus):
    with running_flagger(sandbox, sandbox.kubeconfig, prometheus.url):
        yield


@pytest.fixture
def theirs(sandbox, controller, namespace):
    side = Flagger(sandbox, f"{namespace}-flagger")
    yield side
    sandbox.client.delete(Kind("", "Namespace").key("", side.namespace))


def judged(prometheus, provider, host, **analysis):
    server = {"type": "prometheus", "address": prometheus.url}
    metric = {"name": "errors", "templateRef": {"name": "errors"}, "interval": "10s"}
    analysis["metrics"] = [metric | {"thresholdRange": {"max": 1}}]
    template = flagger.resource("MetricTemplate", "errors", provider=server, query=ERRORS)
    return [template, *flagger.on_traefik(provider, host, analysis)]


def canary_weight(route):
    if route["kind"] == "Ingress":
        weight = annotations_of(route).get("nginx.ingress.kubernetes.io/canary-weight")
        return weight and int(weight)
    spec = route["spec"]
    backends = dig(spec, "weighted", "services") or spec["rules"][0]["backendRefs"]
    return next((each.get("weight", 0) for each in backends if each["name"] == "app-canary"), 0)


@contextmanager
def weights_written(client, kind, *namespaces):
    written, stopped = {each: [] for each in namespaces}, threading.Event()

    def note(route):
        namespace = key_of(route).namespace
        if namespace in written and (weight := canary_weight(route)) is not None:
            written[namespace].append(weight)

    follow(client, kind, note, lambda _: None, stopped)
    yield written
    stopped.set()


def runs(values):
    return [value for value, _ in groupby(values)]


def calls_of(gates, namespace):
    """Those that come in an order. The others are made beside them, at each one's own pace."""
    calls = [(each.target[1:], json.loads(each.body)) for each in gates.seen]
    own = [(type, body) for type, body in calls if body["namespace"] == namespace]
    assert {"rollback", "event"} <= {type for type, _ in own}
    ordered = ((type, body) for type, body in own if type not in ("rollback", "event"))
    return runs(
        (type, body["name"], type == "confirm-rollout" or body["phase"], body["metadata"])
        for type, body in ordered
    )


def assert_same_calls(ours, theirs):
    """Ours repeat `rollout` at its own pace, so it may also come between two others."""
    gates = [[call for call in each if call[0] != "rollout"] for each in (ours, theirs)]
    assert gates[0] == gates[1]
    remaining = iter(ours)
    assert all(call in remaining for call in theirs), (ours, theirs)


@pytest.mark.parametrize("provider", flagger.ON_TRAEFIK)
def test_both_give_the_same_weights_webhook_calls_and_verdicts(team, theirs, prometheus, provider):
    places = theirs.namespace, team.namespace
    replies = {f"/{type}": "" for type in WebhookType if type != WebhookType.ROLLBACK}
    with canned_server(replies) as gates:
        webhooks = [
            {"name": type, "type": type, "url": f"{gates.url}/{type}", "metadata": {"team": "a"}}
            for type in map(str, WebhookType)
        ]
        analysis = {"stepWeight": 25, "maxWeight": 50, "webhooks": webhooks}
        files = [judged(prometheus, provider, each, **analysis) for each in places]
        theirs.apply(flagger.deployment("v1"), *files[0])
        team.repository.commit({"canary.yaml": files[1], "app.yaml": [flagger.deployment("v1")]})
        team.start()
        team.wait(phase="Healthy")
        theirs.wait("Initialized")
        loads = [Load(team.traefik.url, each, rate=20) for each in places]
        eventually(lambda: not any(each.sample(1).failed for each in loads))

        def release(deployment, verdict, **status):
            gates.seen.clear()
            with weights_written(team.client, ROUTES[provider], *places) as written:
                theirs.apply(deployment)
                team.wait(commit=team.push({"app.yaml": [deployment]}), timeout=120, **status)
                theirs.wait(verdict)
                eventually(lambda: all(written[each][-1] == 0 for each in places))
            eventually(lambda: all(calls_of(gates, n)[-1][0] == "post-rollout" for n in places))
            # Flagger gives its verdict without waiting for the router.
            eventually(lambda: loads[0].sample(20).share("v2") == 100)
            assert loads[1].sample(20).share("v2") == 100
            assert_same_calls(calls_of(gates, team.namespace), calls_of(gates, theirs.namespace))
            return [runs(written[each]) for each in places]

        with loads[0], loads[1]:
            # Flagger replaces the primary's pods at this point, where we move the weight.
            weights = release(flagger.deployment("v2"), "Succeeded", phase="Healthy")
            assert weights == [[0, 25, 50, 0], [0, 25, 50, 100, 0]]
            assert loads[1].total.failed == 0, loads[1].total
            failing = flagger.deployment("v3", SANDBOX_ERROR_RATE=0.5)
            assert release(failing, "Failed", phase="Degraded") == [[0, 25, 0]] * 2


@pytest.mark.parametrize("provider", [*flagger.ON_TRAEFIK, "kubernetes"])
def test_moving_in_waits_until_flagger_has_let_go_and_fails_no_request(team, controller, provider):
    former = Flagger(team.sandbox, team.namespace)
    analysis = {"iterations": 1} if provider == "kubernetes" else {"stepWeights": [50]}
    objects = flagger.on_traefik(provider, team.namespace, analysis)
    former.apply(flagger.deployment("v1"), *objects)
    former.wait("Initialized")
    eventually(lambda: not team.load().sample(1).failed)

    with team.load() as load:
        # As after a release that Flagger rolled back.
        team.repository.commit({"canary.yaml": objects, "app.yaml": [flagger.deployment("bad")]})
        team.start()
        team.wait(says="Canary app still controls")
        former.let_go()
        team.wait(says="serves with another image in container app")
        ours = ("rolloutstates", "sourcestates", "events")
        # The team's own route is applied like any object, unless the Canary copies it.
        ours += () if provider == "nginx" else ("ingresses", "ingressroutes")
        consistently(lambda: all(each.resource in ours for each in team.writes()))

        team.wait(phase="Healthy", commit=team.push({"app.yaml": [flagger.deployment("v1")]}))
        team.client.delete(DEPLOYMENT.key(team.namespace, "app-primary"))
        team.wait(
            phase="Healthy", commit=team.push({"app.yaml": [flagger.deployment("v2")]}), timeout=90
        )
        eventually(lambda: load.sample(20).share("v2") == 100)
    assert load.total.failed == 0 and "bad" not in load.total.versions, load.total


CORS = {"allowOrigin": ["https://a.example"], "allowMethods": ["GET"], "maxAge": "24h"}
ISTIO = {
    "corsPolicy": CORS,
    "hosts": ["shop.example"],
    "gateways": ["istio-system/public", "mesh"],
    "portDiscovery": True,
    "match": [{"uri": {"prefix": "/shop"}}],
    "rewrite": {"uri": "/"},
    "timeout": "5s",
    "retries": {"attempts": 3, "perTryTimeout": "1s"},
    "headers": {"request": {"add": {"x-team": "a"}}},
    "trafficPolicy": {"tls": {"mode": "DISABLE"}},
    "apex": {"labels": {"tier": "web"}},
}
GATEWAY = {
    "gatewayRefs": [{"name": "public"}],
    "hosts": ["shop.example"],
    "match": [
        {
            "uri": {"prefix": "/shop"},
            "headers": {"x-a": {"regex": "b.*"}},
            "method": {"exact": "GET"},
        }
    ],
    "rewrite": {"uri": "/", "authority": "shop.internal"},
    "timeout": "5s",
    "backendTimeout": "2s",
    "corsPolicy": CORS,
    "mirror": [{"backendRef": {"name": "recorder", "port": 80}}],
    "headers": {"request": {"set": {"x-team": "a"}}, "response": {"remove": ["server"]}},
}
APP_MESH = {"backends": ["db"], "timeout": "5s", "retries": {"attempts": 3}, "targetPort": 9898}
APISIX_ROUTE = {
    "apiVersion": "apisix.apache.org/v2",
    "kind": "ApisixRoute",
    "metadata": {"name": "shop"},
    "spec": {
        "http": [
            {
                "name": "all",
                "match": {"paths": ["/*"]},
                "backends": [{"serviceName": "app", "servicePort": 8080}],
            }
        ]
    },
}
STEPS = {"stepWeight": 50}
DESCRIBED = {
    "istio": flagger.canary("istio", STEPS, ISTIO),
    "istio by tcp": flagger.canary("istio", STEPS, {"appProtocol": "TCP", "portName": "tcp"}),
    "gatewayapi": flagger.canary("gatewayapi:v1", STEPS, GATEWAY),
    "istio by delegation": flagger.canary("istio", STEPS, {"delegation": True}),
    "traefik": flagger.canary("traefik", STEPS, {"name": "shop", "headless": True}),
    "appmesh": flagger.canary("appmesh:v1beta2", STEPS, APP_MESH),
    "apisix": flagger.canary(
        "apisix",
        STEPS,
        routeRef={k: APISIX_ROUTE[k] for k in ("apiVersion", "kind")} | {"name": "shop"},
    ),
}


def test_both_make_the_same_services_and_routes(sandbox, controller, namespace):
    deployment = flagger.deployment("v1")
    ports = [{"name": "http", "containerPort": 8080}, {"containerPort": 9090}]
    deployment["spec"]["template"]["spec"]["containers"][0]["ports"] = ports
    sides = {name: Flagger(sandbox, f"{namespace}-{n}") for n, name in enumerate(DESCRIBED)}
    for name, side in sides.items():
        side.apply(deployment, APISIX_ROUTE, DESCRIBED[name])
    differing = []
    for name, side in sides.items():
        side.wait("Initialized")
        files = yaml.safe_dump_all([deployment, APISIX_ROUTE, DESCRIBED[name]]).encode()
        made = assemble([parse("all.yaml", files)], side.namespace, registry).translations
        assert len(made) > 4
        for obj in made[1:]:
            live = sandbox.client.get(key_of(obj)._replace(namespace=side.namespace))
            both = comparable(as_served(sandbox, obj, side)), live and comparable(live)
            differing += [f"{name}, {key_of(obj)}: {both}"] if both[0] != both[1] else []
        sandbox.client.delete(Kind("", "Namespace").key("", side.namespace))
    assert not differing, "\n".join(differing)


def as_served(sandbox, obj, side):
    """With the server's defaults."""
    key = key_of(obj)._replace(namespace=side.namespace, name="")
    renamed = obj | {"metadata": obj["metadata"] | {"name": "ours"}}
    path = sandbox.client.path(key, obj["apiVersion"]).rstrip("/")
    return sandbox.client.request("POST", path, renamed, query={"dryRun": "All"})


def comparable(obj):
    """Without the differences that docs/flagger.md lists."""
    spec = obj["spec"]
    if obj["kind"] == SERVICE.name:
        is_headless = spec["clusterIP"] == "None"
        return is_headless, spec["ports"], obj["metadata"]["labels"]
    spec.pop("podSelector", None)
    for route in spec.get("http", ()) if obj["kind"] == "VirtualService" else ():
        route.pop("name", None)
    return normal(spec), labels_of(obj) | {"app": None}


def normal(value):
    """Without backends that get nothing, and defaults that Flagger writes out."""
    if isinstance(value, dict):
        return {k: normal(v) for k, v in value.items() if k != "namespace" and v not in (False, [])}
    if isinstance(value, list):
        is_split = any(dig(each, "weight") for each in value)
        return [normal(each) for each in value if not is_split or each.get("weight")]
    return value
