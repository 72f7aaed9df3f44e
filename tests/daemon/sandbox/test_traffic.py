from contextlib import closing
from http.client import HTTPConnection

import pytest

from daemon.sandbox.sandbox import Sandbox
from daemon.sandbox.traffic.load import Load
from daemon.sandbox.traffic.traefik import Traefik
from plans.objects import POD, SERVICE
from tests.support.routes import gateway_split, nginx_split, traefik_split
from tests.support.waiting import consistently, eventually
from tests.support.workloads import PORT, replica_set, service, service_url

FORMATS = [nginx_split, traefik_split, gateway_split]


def deploy_two_versions(sandbox, namespace):
    sandbox.apply(
        replica_set("v1", 2),
        replica_set("v2"),
        service("stable", "v1"),
        service("canary", "v2"),
        namespace=namespace,
    )


def serve_70_30(sandbox, traefik, namespace, split):
    deploy_two_versions(sandbox, namespace)
    sandbox.apply(*split(namespace, stable=70, canary=30), namespace=namespace)
    load = Load(traefik.url, namespace)
    eventually(lambda: load.sample(100).versions == {"v1": 70, "v2": 30})
    return load


@pytest.mark.parametrize("split", FORMATS)
def test_traefik_serves_a_split_in_each_format(sandbox, traefik, namespace, split):
    served = serve_70_30(sandbox, traefik, namespace, split).sample(200)
    assert served.failed == 0
    assert served.share("v2") == pytest.approx(30, abs=1)


def test_a_port_that_is_renamed_keeps_its_connections(sandbox, namespace):
    def with_ports(**numbers):
        ports = [{"name": name, "port": at, "targetPort": PORT} for name, at in numbers.items()]
        sandbox.client.patch(SERVICE.key(namespace, "stable"), {"spec": {"ports": ports}})

    def status(connection):
        connection.request("GET", "/")
        with connection.getresponse() as reply:
            return reply.read() and reply.status

    deploy_two_versions(sandbox, namespace)
    address = sandbox.client.get(SERVICE.key(namespace, "stable"))["spec"]["clusterIP"]
    with closing(HTTPConnection(address, PORT)) as kept:
        eventually(lambda: Load(f"http://{address}:{PORT}").sample(1).failed == 0)
        assert status(kept) == 200
        with_ports(former=PORT, http=PORT + 1)
        eventually(lambda: Load(f"http://{address}:{PORT + 1}").sample(1).failed == 0)
        eventually(lambda: status(kept) == 200)


@pytest.mark.slow
def test_traefik_serves_each_format_from_schemaless_crds():
    with Sandbox() as sandbox, Traefik(sandbox) as traefik:
        for split in FORMATS:
            namespace = split.__name__.replace("_", "-")
            sandbox.create_namespace(namespace)
            assert serve_70_30(sandbox, traefik, namespace, split).sample(100).failed == 0


def test_a_cut_off_traefik_serves_the_old_split_until_reconnected(sandbox, traefik, namespace):
    serve_70_30(sandbox, traefik, namespace, gateway_split)
    with Load(traefik.url, namespace, rate=100) as load:
        with traefik.cut_off():
            sandbox.apply(*gateway_split(namespace, stable=0, canary=100), namespace=namespace)
            consistently(lambda: load.sample(20).share("v1") >= 60, 1)
        eventually(lambda: load.recent(10).share("v2") == 100)
    assert load.total.failed == 0


def test_a_second_traefik_can_list_pod_addresses(sandbox, traefik, namespace):
    load = serve_70_30(sandbox, traefik, namespace, gateway_split)
    (pod,) = sandbox.client.list(POD, namespace, "rollouts-pod-template-hash=rev-v2")
    with Traefik(sandbox, native_lb=False) as second:
        canary = second.service(f"{namespace}-canary-http-{PORT}@kubernetesgateway")
        assert list(canary["serverStatus"]) == [f"http://{pod['status']['podIP']}:{PORT}"]
        assert load.sample(10).failed == 0


@pytest.mark.slow
def test_prometheus_counts_what_each_revision_served(sandbox, prometheus, namespace):
    pods = replica_set("v1"), replica_set("v2", SANDBOX_ERROR_RATE=0.5, SANDBOX_LATENCY_MS=30)
    sandbox.apply(*pods, service("app"), namespace=namespace)
    load = Load(service_url(sandbox.client, namespace, "app"))
    eventually(lambda: len(load.sample(2).versions) == 2)
    load.sample(100)

    def by_revision(metric, labels=""):
        series = f'{metric}{{namespace="{namespace}",service="app",{labels}}}'
        return {
            entry["metric"]["rollouts_pod_template_hash"]: int(entry["value"][1])
            for entry in prometheus.query(f"sum by (rollouts_pod_template_hash) ({series})")
        }

    errors = load.total.failures["HTTP 500"]
    assert errors > 0
    eventually(lambda: by_revision("http_requests_total") == load.total.revisions)
    assert by_revision("http_requests_total", 'code="500"') == {"rev-v1": 0, "rev-v2": errors}
    quick = by_revision("http_request_duration_seconds_bucket", 'le="0.025"')
    assert quick["rev-v2"] == 0 < quick["rev-v1"]
