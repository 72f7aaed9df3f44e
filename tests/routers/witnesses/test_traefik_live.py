"""The traefik witness and the three routers that it speaks for, on a real Traefik."""

from dataclasses import replace

import pytest
import urllib3

from daemon.sandbox.traffic.traefik import GATEWAY, Traefik
from plans.objects import POD, SERVICE, Kind, dig, key_of
from plans.traffic import Backend, HeaderMatch, HeaderRoute, Matcher, Split
from plans.workspace import FixedObjects, Unroutable, Workspace
from routers.base import Subject
from routers.registry import ROUTERS
from tests.support import routes, workloads
from tests.support.live_routing import LiveRouting
from tests.support.proxies import endpoints, verdict, witness
from tests.support.questions import question
from tests.support.router_cases import MIRROR_ROUTE
from tests.support.waiting import consistently, eventually

GATEWAY_API = "argoproj-labs/gatewayAPI"
VERSIONS = {"stable": "v1", "canary": "v2", "arm": "v3"}


def by_header(type, value):
    header = HeaderMatch(name="X-Canary", matcher=Matcher(type=type, value=value))
    return HeaderRoute(name="Early Birds", backend="canary", headers=(header,))


def split(weight, *routes, arm=None):
    weights = {"stable": 100 - weight - (arm or 0), "canary": weight, "arm": arm}
    backends = (
        Backend(name=name, service=name, revision=name, weight=share, extra=name == "arm")
        for name, share in weights.items()
        if share is not None
    )
    return Split(backends=tuple(backends), routes=routes)


class App:
    """Three one-pod revisions, each behind a Service, and a router in front."""

    def __init__(self, sandbox, namespace):
        self.client, self.sandbox, self.namespace = sandbox.client, sandbox, namespace
        self.host = f"{namespace}.example.com"
        for name, version in VERSIONS.items():
            objects = workloads.replica_set(version), workloads.service(name, version)
            sandbox.apply(*objects, namespace=namespace)
        for name in VERSIONS:
            eventually(lambda name=name: workloads.ready_endpoints(self.client, namespace, name))
        self.endpoints = {name: self.endpoints_of(name, each) for name, each in VERSIONS.items()}

    def ready_pods(self, namespace, selector):
        return self.client.list(POD, namespace, selector)

    def service(self, name):
        return self.client.get(SERVICE.key(self.namespace, name))

    def endpoints_of(self, service, version):
        pods = self.ready_pods(self.namespace, f"rollouts-pod-template-hash=rev-{version}")
        cluster_ip = self.service(service)["spec"]["clusterIP"]
        return endpoints(*(dig(pod, "status", "podIP") for pod in pods), cluster_ips=[cluster_ip])

    def route(self, form, traefik, *, native=True, parent=GATEWAY):
        type, config, objects = self._form(form, native, parent)
        for obj in objects:
            obj["metadata"] = obj["metadata"] | {"namespace": self.namespace}
        subject = Subject(self.namespace, "app", {"stable": "stable", "canary": "canary"})
        router = ROUTERS.find(type)
        self.router = router(subject, router.config_model.model_validate(config))
        self.routing = LiveRouting(self.client, self.router, objects)
        self.traefik = traefik
        self.witness = witness(self, type="traefik", url=traefik.api_url)

    def _form(self, form, native, parent):
        if form == "nginx":
            ingress = routes.ingress(
                "app", self.host, "stable", service_upstream=str(native).lower()
            )
            return form, {"stableIngress": "app"}, [ingress]
        if form == "traefik":
            objects = routes.traefik_split(self.host, stable=100, canary=0)
            for entry in objects[0]["spec"]["weighted"]["services"]:
                entry["nativeLB"] = native
            return form, {"weightedTraefikServiceName": "app"}, objects
        [route] = routes.gateway_split(self.host, stable=100, canary=0)
        route["kind"], route["spec"]["parentRefs"] = f"{form.upper()}Route", [parent]
        if form != "http":
            del route["spec"]["rules"][0]["matches"]
        if form == "tcp":
            route["apiVersion"] += "alpha2"
            del route["spec"]["hostnames"]
        return GATEWAY_API, {f"{form}Route": "app"}, [route]

    def verdict(self, wanted, by=None, **other_endpoints):
        asked = question(
            self.router,
            wanted,
            objects=self.routing.refresh(),
            endpoints=self.endpoints | other_endpoints,
        )
        return verdict((by or self.witness).confirm, asked)

    def serves(self, name, wanted):
        objects = Workspace(FixedObjects([*self.routing.refresh(), *map(self.service, VERSIONS)]))
        return self.witness.confirm_service(self.service(name), wanted, objects, None)

    def move_to(self, wanted):
        self.routing.write(wanted)

        def confirmed():
            assert self.verdict(wanted) == "confirmed"

        eventually(confirmed, timeout=10)

    def served(self, requests, **headers):
        """How many requests each of the three versions answered."""
        headers = {"Host": self.host, **{k.replace("_", "-"): v for k, v in headers.items()}}
        while True:
            # A reload, such as for another test's namespace, restarts Traefik's rotation.
            before = self._configuration()
            replies = [
                urllib3.request("GET", self.traefik.url, headers=headers) for _ in range(requests)
            ]
            if self._configuration() == before:
                break
        return [sum(each.encode() in reply.data for reply in replies) for each in VERSIONS.values()]

    def _configuration(self):
        return urllib3.request("GET", f"{self.traefik.api_url}/api/rawdata").json()


@pytest.fixture
def app(sandbox, namespace):
    return App(sandbox, namespace)


class PodTraefik(Traefik):
    """Dials pods, as in production, and also listens for TCP and TLS routes."""

    def _settings(self):
        host = self.url.removeprefix("http://").partition(":")[0]
        self.ports = {name: self._sandbox.network.port_of(name) for name in ("tcp", "tls")}
        listeners = {f"entrypoints.{n}.address": f"{host}:{p}" for n, p in self.ports.items()}
        experimental = {"providers.kubernetesgateway.experimentalchannel": "true"}
        return super()._settings() | listeners | experimental


@pytest.fixture(scope="module")
def pod_traefik(sandbox):
    with PodTraefik(sandbox, native_lb=False) as running:
        yield running


@pytest.mark.parametrize("form", ["nginx", "traefik", "http"])
def test_what_is_confirmed_is_served_and_nothing_is_confirmed_before(app, traefik, form):
    app.route(form, traefik)
    app.move_to(split(30))
    assert app.served(10) == [7, 3, 0]
    with traefik.cut_off():
        app.routing.write(split(60))
        consistently(lambda: "30" in app.verdict(split(60)), 0.3)
    app.move_to(split(60))
    assert app.served(10) == [4, 6, 0]


@pytest.mark.parametrize("form", ["traefik", "http"])
def test_an_arm_comes_and_goes(app, traefik, form):
    app.route(form, traefik)
    app.move_to(split(20, arm=30))
    assert app.served(10) == [5, 2, 3]
    assert "weights 50, 20, 30" in app.verdict(split(20))
    app.move_to(split(20))
    assert app.served(10) == [8, 2, 0]


@pytest.mark.parametrize("form", ["nginx", "http"])
def test_a_header_route_comes_changes_and_goes(app, traefik, form):
    exact, prefix = by_header("exact", 'a "b"'), by_header("prefix", "1.2")
    app.route(form, traefik)
    app.move_to(split(0))
    assert app.verdict(split(0, exact)) != "confirmed"
    app.move_to(split(0, exact))
    assert app.served(2, X_Canary='a "b"') == [0, 2, 0]
    assert app.served(2) == [2, 0, 0]
    assert "header" in app.verdict(split(0, prefix))
    assert "still has" in app.verdict(split(0))
    app.move_to(split(0, prefix))
    assert app.served(1, X_Canary="1.2.3") == [0, 1, 0]
    assert app.served(1, X_Canary="1x2") == app.served(1, X_Canary="01.2") == [1, 0, 0]
    app.move_to(split(0))
    assert app.served(2, X_Canary="1.2") == [2, 0, 0]


def test_a_mirror_is_refused_and_if_written_is_not_confirmed(app, traefik):
    mirrored, status = split(0, MIRROR_ROUTE), witness(type="status")
    app.route("http", traefik)
    app.move_to(split(0))
    eventually(lambda: app.verdict(split(0), by=status) == "confirmed")
    with pytest.raises(Unroutable, match="Traefik serves it"):
        app.routing.write(mirrored)

    def without_status():
        return [{k: v for k, v in obj.items() if k != "status"} for obj in app.routing.refresh()]

    app.routing.live = dict(zip(app.routing.git, without_status(), strict=True))
    app.routing.write(mirrored)
    asked = question(app.router, mirrored, objects=without_status(), endpoints=app.endpoints)
    eventually(lambda: "answers 500" in verdict(app.witness.confirm, asked))
    assert urllib3.request("GET", traefik.url, headers={"Host": app.host}).status == 500


def test_a_traefik_service_that_no_route_uses_is_not_confirmed(app, traefik):
    app.route("traefik", traefik)
    app.move_to(split(30))
    unused = Kind("traefik.io", "IngressRoute").key(app.namespace, "app")
    app.client.delete(unused)
    del app.routing.live[unused]
    eventually(lambda: "no working router leads to" in app.verdict(split(30)))


@pytest.mark.parametrize("form", ["nginx", "traefik", "http", "grpc"])
def test_pod_addresses_must_follow_a_selector(app, pod_traefik, form):
    app.route(form, pod_traefik, native=False)
    app.move_to(split(30, *[by_header("exact", "yes")] * (form == "grpc")))
    app.move_to(split(30))
    moved = app.endpoints_of("stable", "v2")
    assert app.serves("stable", app.endpoints["stable"])
    assert not app.serves("arm", app.endpoints["arm"])
    stale = "stable still has pods of another revision"
    assert stale in app.verdict(split(30), stable=moved)
    assert stale in verdict(app.serves, "stable", moved)
    app.sandbox.apply(workloads.service("stable", "v2"), namespace=app.namespace)
    eventually(lambda: app.verdict(split(30), stable=moved) == "confirmed")
    assert app.serves("stable", moved)


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("traefik", "confirmed"),
        ("http", "confirmed"),
        # Before 3.7.5, this provider fences none.
        ("nginx", "still has terminating pods"),
    ],
)
def test_a_terminating_pod_counts_unless_it_is_fenced_or_dropped(app, pod_traefik, form, expected):
    app.route(form, pod_traefik, native=False)
    app.move_to(split(30))
    first = app.endpoints["stable"]
    slow_to_stop = workloads.replica_set("v1", 2, SANDBOX_STOP_SECONDS=30)
    app.sandbox.apply(slow_to_stop, namespace=app.namespace)
    eventually(lambda: len(workloads.ready_endpoints(app.client, app.namespace, "stable")) == 2)
    both = app.endpoints_of("stable", "v1")
    eventually(lambda: verdict(app.serves, "stable", both) == "confirmed")
    wanted = replace(first, allowed=None, terminating=both.ready - first.ready)
    assert "still has terminating pods" in verdict(app.serves, "stable", wanted)

    [second] = (
        key_of(pod)
        for pod in app.client.list(POD, app.namespace)
        if pod["status"]["podIP"] in wanted.terminating
    )
    app.client.delete(second)
    # Once Traefik has the pod that replaces it, it has heard of the deletion too.
    eventually(lambda: len(app.endpoints_of("stable", "v1").ready - {None}) == 3)
    wanted = replace(wanted, ready=app.endpoints_of("stable", "v1").ready - wanted.terminating)
    eventually(lambda: expected in verdict(app.serves, "stable", replace(wanted, needed=2)))
    assert app.client.get(second)


def test_one_replica_out_of_step_blocks(app, traefik, pod_traefik):
    both = witness(type="traefik", url=[traefik.api_url, pod_traefik.api_url])
    app.route("http", pod_traefik)
    app.move_to(split(30))
    with pod_traefik.cut_off():
        app.routing.write(split(60))
        behind = f"on traefik at {pod_traefik.api_url}, rule 0 of HTTPRoute {app.namespace}/app"
        eventually(lambda: app.verdict(split(60), by=both) == f"{behind} has the weights 70, 30")
    eventually(lambda: app.verdict(split(60), by=both) == "confirmed")


@pytest.mark.parametrize("form", ["tcp", "tls"])
def test_tcp_and_tls_routes_are_confirmed(app, pod_traefik, form):
    listener = {"name": form, "protocol": form.upper(), "port": pod_traefik.ports[form]}
    if form == "tls":
        listener["tls"] = {"mode": "Passthrough"}
    gateway = {
        "apiVersion": "gateway.networking.k8s.io/v1",
        "kind": "Gateway",
        "metadata": {"name": form},
        "spec": {"gatewayClassName": "traefik", "listeners": [listener]},
    }
    app.sandbox.apply(gateway, namespace=app.namespace)
    app.route(form, pod_traefik, parent=GATEWAY | {"namespace": app.namespace, "name": form})
    app.move_to(split(30))
    assert "weights 70, 30" in app.verdict(split(60))
    assert "another revision" in app.verdict(split(30), canary=app.endpoints["arm"])
