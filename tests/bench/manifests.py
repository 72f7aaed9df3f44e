"""The applications that both products are given."""

from dataclasses import dataclass, field, replace

from tests.support import routes
from tests.support.workloads import PORT

FIVE_WEIGHTS = (20, 40, 60, 80, 100)
_APPS_A_NAMESPACE = 50


def weights(*shares):
    return tuple({"setWeight": share} for share in shares)


@dataclass(frozen=True)
class App:
    """One file: a Rollout and, with a router, two Services and an Ingress."""

    name: str = "shop"
    namespace: str = "team-0"
    version: int = 1
    replicas: int = 5
    # "nginx", "alb" or None.
    router: str | None = "nginx"
    steps: tuple = weights(*FIVE_WEIGHTS)
    # More fields of `strategy.canary`.
    canary: dict = field(default_factory=dict)
    start_seconds: float = 0

    @property
    def image(self):
        return f"registry.example/{self.name}:v{self.version}"

    @property
    def host(self):
        return f"{self.name}.example"

    def next(self):
        return replace(self, version=self.version + 1)

    def objects(self):
        return [*self._network(), self.rollout()]

    def rollout(self):
        canary = {"steps": list(self.steps), **self.canary}
        if self.router:
            routing = {
                "nginx": {"stableIngress": self.name},
                "alb": {"ingress": self.name, "servicePort": PORT},
            }
            canary |= {
                "stableService": f"{self.name}-stable",
                "canaryService": f"{self.name}-canary",
                "trafficRouting": {self.router: routing[self.router]},
            }
        return {
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Rollout",
            "metadata": self._metadata(self.name),
            "spec": {
                "replicas": self.replicas,
                "selector": {"matchLabels": {"app": self.name}},
                "template": {
                    "metadata": {"labels": {"app": self.name}},
                    "spec": {"containers": [self._container()]},
                },
                "strategy": {"canary": canary},
            },
        }

    def _container(self):
        env = {"LOG_LEVEL": "info", "SANDBOX_START_SECONDS": str(self.start_seconds)}
        return {
            "name": "app",
            "image": self.image,
            "ports": [{"name": "http", "containerPort": PORT, "protocol": "TCP"}],
            "env": [{"name": name, "value": value} for name, value in env.items()],
            "resources": {
                "requests": {"cpu": "100m", "memory": "128Mi"},
                "limits": {"memory": "256Mi"},
            },
            "readinessProbe": {"httpGet": {"path": "/ready", "port": PORT}},
        }

    def _network(self):
        if not self.router:
            return []
        return [self._service("stable"), self._service("canary"), self._ingress()]

    def _service(self, role):
        return {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": self._metadata(f"{self.name}-{role}"),
            "spec": {"selector": {"app": self.name}, "ports": [{"name": "http", "port": PORT}]},
        }

    def _ingress(self):
        stable = f"{self.name}-stable"
        ingress = routes.ingress(self.name, self.host, stable, service_upstream="true")
        ingress["metadata"]["namespace"] = self.namespace
        if self.router == "alb":
            ingress["metadata"]["annotations"] = {
                "alb.ingress.kubernetes.io/group.name": "shared",
                "alb.ingress.kubernetes.io/target-type": "ip",
            }
            ingress["spec"]["ingressClassName"] = "alb"
            (path,) = ingress["spec"]["rules"][0]["http"]["paths"]
            path["backend"]["service"]["port"] = {"name": "use-annotation"}
        return ingress

    def _metadata(self, name):
        return {"name": name, "namespace": self.namespace}


def fleet(size, **fields):
    fields = {"replicas": 2, "steps": weights(20, 50), **fields}
    return [App(f"app-{n}", f"team-{n // _APPS_A_NAMESPACE}", **fields) for n in range(size)]


def policies(apps):
    """One for each namespace. Its window closes for a minute on leap days."""
    spec = {"windows": [{"deny": "0 0 29 2 *", "duration": "1m", "timeZone": "UTC"}]}
    return [
        {
            "apiVersion": "weighbridge.dev/v1alpha1",
            "kind": "ReleasePolicy",
            "metadata": {"name": "production", "namespace": namespace},
            "spec": spec,
        }
        for namespace in sorted({app.namespace for app in apps})
    ]
