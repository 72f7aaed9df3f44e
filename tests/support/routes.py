"""A split between Services, written by hand in each of the formats that Traefik serves."""

from daemon.sandbox.traffic.traefik import GATEWAY
from tests.support.workloads import PORT

_NGINX = "nginx.ingress.kubernetes.io"


def ingress(name, host, service, **annotations):
    """Keyword arguments are NGINX annotations: `canary_weight=30`."""
    backend = {"service": {"name": service, "port": {"number": PORT}}}
    path = {"path": "/", "pathType": "Prefix", "backend": backend}
    annotations = {
        f"{_NGINX}/{key.replace('_', '-')}": str(value) for key, value in annotations.items()
    }
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"name": name, "annotations": annotations},
        "spec": {"ingressClassName": "nginx", "rules": [{"host": host, "http": {"paths": [path]}}]},
    }


def nginx_split(host, stable, canary):
    return [
        ingress("app", host, "stable", service_upstream="true"),
        ingress(
            "app-canary",
            host,
            "canary",
            canary="true",
            canary_weight=canary,
            canary_weight_total=stable + canary,
        ),
    ]


def traefik_split(host, **weights):
    services = [
        {"name": name, "port": PORT, "weight": weight, "nativeLB": True}
        for name, weight in weights.items()
    ]
    route = {
        "kind": "Rule",
        "match": f"Host(`{host}`)",
        "services": [{"name": "app", "kind": "TraefikService"}],
    }
    common = {"apiVersion": "traefik.io/v1alpha1", "metadata": {"name": "app"}}
    return [
        {**common, "kind": "TraefikService", "spec": {"weighted": {"services": services}}},
        {**common, "kind": "IngressRoute", "spec": {"routes": [route]}},
    ]


def gateway_split(host, **weights):
    backends = [{"name": name, "port": PORT, "weight": weight} for name, weight in weights.items()]
    rule = {"matches": [{"path": {"type": "PathPrefix", "value": "/"}}], "backendRefs": backends}
    return [
        {
            "apiVersion": "gateway.networking.k8s.io/v1",
            "kind": "HTTPRoute",
            "metadata": {"name": "app"},
            "spec": {"parentRefs": [GATEWAY], "hostnames": [host], "rules": [rule]},
        }
    ]
