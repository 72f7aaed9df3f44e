"""A pytest plugin under which the witness's tests ask the real Envoy, and its replies are kept."""

import itertools
import json
import os
import re
from contextlib import ExitStack
from pathlib import Path

import pytest
import urllib3

from daemon.sandbox.cluster import crds
from daemon.sandbox.sandbox import Sandbox
from plans.objects import POD, SERVICE, key_of
from tests.conftest import REAL_CRDS
from tests.real_routers.adapters.envoy_gateway import EnvoyGateway
from tests.real_routers.adapters.istio import ISTIO, gateway_api
from tests.real_routers.envoy.istiod import NAMESPACE, Istiod, resource
from tests.support import envoy_replies, workloads
from tests.support.admin_servers import addresses, of_kind
from tests.support.waiting import consistently, eventually

_PATHS = [
    f"/config_dump?resource={query}"
    for query in (
        "dynamic_route_configs",
        "dynamic_listeners",
        "dynamic_active_clusters",
        "dynamic_endpoint_configs&include_eds",
    )
]
# Fields that have no bearing on where a request goes.
_TRIMMED = re.compile(
    "@type|version_info|last_updated|decorator|retry_policy|.*timeout|access_log.*|http_filters"
    "|circuit_breakers|health_check_config|policy|eds_config|.*lb_config|upgrade_configs|stat_prefix"
    "|.*protocol_options|listener_filters|.*_headers_to_add|request_id_extension|workload|tracing"
    "|.*client_cert_details|server_name|proxy_100_continue|services|alt_stat_name|filters_metadata"
    "|load_balancing_policy|per_connection_buffer_limit_bytes|include_request_attempt_count"
)
_QUIET_SECONDS = 1


class Recorder:
    """Makes the cluster hold just the given objects, and waits for its proxies to have them."""

    def __init__(self, sandbox, marker):
        self._sandbox, self._marker = sandbox, marker
        self._applied, self._serial = {}, itertools.count()
        self._replies, self._proxies = {}, {}

    def add(self, name, envoy, **versions):
        version = _get(envoy, "/server_info")["version"].split("/")[1]
        self._proxies[name] = envoy, versions | {"envoy": version}
        self._replies[name] = {}
        envoy_replies.LIVE[name] = lambda objects: self._ask(name, objects)

    def save(self):
        for name, states in self._replies.items():
            entries, listed = {}, {}
            for state, replies in sorted(states.items()):
                ids = [{envoy_replies.digest(e): e for e in replies[p]["configs"]} for p in _PATHS]
                listed[state] = [list(each) for each in ids]
                entries.update(pair for each in ids for pair in each.items())
            head = json.dumps({"versions": self._proxies[name][1], "paths": _PATHS})[:-1]
            text = f'{head},\n"states": {_lines(listed)},\n"entries": {_lines(entries)}}}\n'
            (envoy_replies.FOLDER / f"{name}.json").write_text(text)

    def _ask(self, name, objects):
        state = envoy_replies.state_of(objects)
        if state not in self._replies[name] and self._was_asked(name, state):
            self._replies[name][state] = envoy_replies.recorded(name, state)
        if state not in self._replies[name]:
            self._apply(objects)
            text = self._settled(self._proxies[name][0])
            # The node gives pods addresses of its own choosing.
            given = {
                self._address_of(pod): pod["status"]["podIP"] for pod in of_kind(objects, "Pod")
            }
            text = re.sub(r"\b10(\.\d+){3}\b", lambda found: given.get(found[0], found[0]), text)
            self._replies[name][state] = json.loads(text)
        return self._replies[name][state]

    def _was_asked(self, name, state):
        """What the same versions have answered is kept. Delete a file to record all of it again."""
        if not (envoy_replies.FOLDER / f"{name}.json").exists():
            return False
        earlier = envoy_replies.recording(name)
        return earlier["versions"] == self._proxies[name][1] and state in earlier["states"]

    def _apply(self, objects):
        sandbox, wanted = self._sandbox, {key_of(obj): obj for obj in objects}
        stale = {key for key in self._applied.keys() - wanted.keys() if key.kind != POD}
        # Age ranks routes, so with a new one they are all made again, in the order of their names.
        if any(key.kind.group for key in wanted.keys() - self._applied.keys()):
            stale |= {key for key in self._applied if key.kind.group}
        for key in stale:
            sandbox.client.delete(key)
            del self._applied[key]
        for key, obj in sorted(wanted.items()):
            if key.kind == POD:
                obj = {k: v for k, v in obj.items() if k != "status"}
                obj["spec"] = workloads.pod_spec("v1")
            if wanted[key] != self._applied.get(key):
                sandbox.apply(obj)
        self._applied = wanted
        names = {pod["status"]["podIP"]: key_of(pod).name for pod in of_kind(objects, "Pod")}
        for key in (key for key in wanted if key.kind == SERVICE):
            pods = sorted(names[each] for each in addresses(objects, key.namespace, key.name))
            eventually(lambda k=key, p=pods: workloads.ready_endpoints(sandbox.client, *k[1:]) == p)

    def _settled(self, envoy):
        """Changes arrive in order only within a kind, so the marker is followed by a wait."""
        mark = f"marker-{next(self._serial)}"
        self._sandbox.apply(*self._marker(mark))
        eventually(lambda: mark in json.dumps(_get(envoy, _PATHS[0])), timeout=60)

        def is_steady():
            text = _dump(envoy)
            consistently(lambda: _dump(envoy) == text, _QUIET_SECONDS)
            return text

        return eventually(is_steady, timeout=60)

    def _address_of(self, pod):
        return self._sandbox.client.get(key_of(pod))["status"]["podIP"]


def _get(envoy, path):
    return urllib3.request("GET", envoy.admin_url + path, timeout=30).json()


def _dump(envoy):
    def entries(path):
        found = map(_trimmed, _get(envoy, path).get("configs", ()))
        kept = (e for e in found if re.search("shop|virtualOutbound|route_config", json.dumps(e)))
        return sorted(kept, key=envoy_replies.digest)

    return json.dumps({path: {"configs": entries(path)} for path in _PATHS})


def _trimmed(value):
    if isinstance(value, list):
        return [_trimmed(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "virtual_hosts" in value:
        hosts = value["virtual_hosts"]
        value = value | {"virtual_hosts": [h for h in hosts if _is_of_the_tests(h)]}
    if "domains" in value:
        # A Service gets another cluster IP each time that it is made.
        value = value | {"domains": [each for each in value["domains"] if each[:4] != "127."]}
    return {key: _trimmed(each) for key, each in value.items() if not _TRIMMED.fullmatch(key)}


def _is_of_the_tests(host):
    return "shop" in json.dumps(host) and "marker" not in host["name"]


def _lines(mapping):
    pairs = (
        f'"{key}":{json.dumps(mapping[key], separators=(",", ":"))}' for key in sorted(mapping)
    )
    return "{\n" + ",\n".join(pairs) + "\n}"


def _in(namespace, *objects):
    return [obj | {"metadata": obj["metadata"] | {"namespace": namespace}} for obj in objects]


def _istio(sandbox, stack, paths):
    istiod = stack.enter_context(Istiod(sandbox, paths))
    ports = {"HTTP": 18000, "TLS": 443, "TCP": 9000}
    servers = [
        {"port": {"number": port, "name": kind.lower(), "protocol": kind}, "hosts": ["*"]}
        | ({"tls": {"mode": "PASSTHROUGH"}} if kind == "TLS" else {})
        for kind, port in ports.items()
    ]
    public = resource(ISTIO, "Gateway", "public", selector={"istio": "router"}, servers=servers)
    listed = [server["port"] for server in servers[1:]]
    outside = resource(ISTIO, "ServiceEntry", "shop", hosts=["shop.example.com"], ports=listed)
    service, edge = gateway_api(http=("HTTP", 81, 18080), tcp=("TCP", 82, 19000))
    edge["metadata"]["name"] = "edge"
    sandbox.apply(*_in("shop", public, outside), *_in(NAMESPACE, service, edge))

    def marker(mark):
        http = [{"name": mark, "directResponse": {"status": 200}}]
        spec = {"hosts": ["marker.test"], "gateways": ["shop/public", "mesh"], "http": http}
        return _in(NAMESPACE, resource(ISTIO, "VirtualService", "marker", **spec))

    recorder = Recorder(sandbox, marker)
    # With a Service on port 80, a sidecar has a listener for the marker.
    sandbox.apply(resource("v1", "Service", "marker", ports=[{"name": "http", "port": 80}]))
    gateway = istiod.proxy("router", "router")
    recorder.add("istio-gateway", gateway, istiod=istiod.version())
    recorder.add("istio-sidecar", istiod.proxy("sidecar", "sidecar"), istiod=istiod.version())
    return recorder


def _serve_tcp_routes_at_v1(sandbox):
    """Envoy Gateway reads no other version, and panics without the real CRD's defaults."""

    def having(**properties):
        open_ended = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        return open_ended | {"properties": properties}

    def references(**defaults):
        fields = {name: {"type": "string", "default": each} for name, each in defaults.items()}
        return {"type": "array", "items": having(**fields)}

    row = crds.Served("gateway.networking.k8s.io", "v1alpha2 v1", "TCPRoute")
    rules = {"type": "array", "items": having(backendRefs=references(group="", kind="Service"))}
    spec = having(parentRefs=references(group=row.group, kind="Gateway"), rules=rules)
    definition = crds.schemaless(row, row.kinds)
    for version in definition["spec"]["versions"]:
        version["schema"] = {"openAPIV3Schema": having(spec=spec)}
    sandbox.apply(definition)
    eventually(lambda: "tcproutes" in str(sandbox.client.request("GET", f"/apis/{row.group}/v1")))


def _envoy_gateway(sandbox, stack, paths):
    gateway = EnvoyGateway(sandbox, paths)
    stack.enter_context(gateway.cleanup)
    _serve_tcp_routes_at_v1(sandbox)
    gateway.install("shop", "edge", HTTP=18080, TCP=18090)

    def marker(mark):
        redirect = {"type": "RequestRedirect", "requestRedirect": {"hostname": mark}}
        parents = [{"name": "edge", "namespace": "shop"}]
        spec = {
            "parentRefs": parents,
            "hostnames": ["marker.test"],
            "rules": [{"filters": [redirect]}],
        }
        return _in("edge", resource("gateway.networking.k8s.io/v1", "HTTPRoute", "marker", **spec))

    recorder = Recorder(sandbox, marker)
    recorder.add("envoy-gateway", gateway.proxy("edge"), gateway=gateway.version())
    return recorder


@pytest.fixture(scope="session", autouse=True)
def recording(tmp_path_factory):
    """One control plane at a time, as both would take the same routes and ports."""
    plane, start = (
        ("ISTIOD", _istio) if "ISTIOD" in os.environ else ("ENVOY_GATEWAY", _envoy_gateway)
    )
    paths = {name: Path(os.environ[name]).resolve(strict=True) for name in (plane, "ENVOY")}
    real_crds = REAL_CRDS if REAL_CRDS.is_dir() else None
    sandbox = Sandbox(tmp_path_factory.mktemp("envoy"), real_crds=real_crds, proxy=False)
    with sandbox, ExitStack() as stack:
        if not sandbox.network.pods_take_connections:
            pytest.fail("real routers run only under `python -m daemon.sandbox.isolated`")
        for name in ("shop", "edge"):
            sandbox.create_namespace(name)
        recorder = start(sandbox, stack, paths)
        yield
        recorder.save()
