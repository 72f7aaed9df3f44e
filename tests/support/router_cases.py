"""What a router gives the contract suite: `CASES`, a list of Case, in tests/routers/cases/."""

import importlib
from dataclasses import dataclass
from pathlib import Path

import yaml

from plans.traffic import (
    Backend,
    HeaderMatch,
    HeaderRoute,
    Matcher,
    MirrorRoute,
    RequestMatch,
    Split,
)
from routers.base import Feature, Subject
from routers.registry import ROUTERS

NAMESPACE = "shop"
ROLLOUT = "web"
# Each exposes port 80, named http. With pingPong, the suite rewrites the first two names in a
# case's text to web-ping and web-pong.
STABLE, CANARY, ARM = "web-stable", "web-canary", "web-arm"

HEADER_ROUTE = HeaderRoute(
    name="testers",
    backend="canary",
    headers=(HeaderMatch(name="X-Canary", matcher=Matcher(type="exact", value="yes")),),
)
MIRROR_ROUTE = MirrorRoute(
    name="shadow",
    backend="canary",
    matches=(RequestMatch(method=Matcher(type="exact", value="GET")),),
    percentage=35,
)


@dataclass(frozen=True)
class Case:
    name: str
    # The router's type, and the YAML under that key of `trafficRouting`.
    router: str
    config: str
    # The user's objects as YAML documents, without namespaces. The suite adds the Services.
    objects: str
    # Regular expressions for the JSON pointers of the fields that `write` may change.
    owns: tuple[str, ...] = ()
    # Replacing the first text with the second in `objects` leaves them unable to carry a split.
    unfit: tuple[str, str] = (STABLE, "someone-else")
    # False where the Rollout names no Services, as with Istio subsets.
    services: bool = True
    # Features that the router declares but that do not apply to this case, such as on TCP.
    without: tuple = ()
    header_route: HeaderRoute = HEADER_ROUTE
    mirror_route: MirrorRoute = MIRROR_ROUTE
    # `apiVersion` by Kind, for kinds that the router makes and `objects` has none of.
    versions: dict | None = None

    def build(self, ping_pong=False):
        names = ("ping", "pong") if ping_pong else ("stable", "canary")
        services = {name: f"web-{name}" if self.services else None for name in names}
        subject = Subject(NAMESPACE, ROLLOUT, services, (HEADER_ROUTE.name, MIRROR_ROUTE.name))
        router = ROUTERS.find(self.router)
        config = yaml.safe_load(_renamed(self.config, ping_pong)) or {}
        return router(subject, router.config_model.model_validate(config))

    def load(self, ping_pong=False):
        objects = load(_renamed(self.objects, ping_pong))
        named = {obj["metadata"]["name"] for obj in objects if obj["kind"] == "Service"}
        names = _renamed(f"{STABLE} {CANARY} {ARM}", ping_pong).split()
        return objects + [service(name) for name in names if name not in named]


def split_for(router, weight, *, total=100, arm=None, routes=()):
    """A split that gives the second backend `weight`, and perhaps an experiment's arm some."""
    (first, first_service), (second, second_service) = router.subject.services.items()
    backends = [
        Backend(
            name=first, service=first_service, revision="v1", weight=total - weight - (arm or 0)
        ),
        Backend(name=second, service=second_service, revision="v2", weight=weight),
    ]
    if arm is not None:
        backends.append(Backend(name="arm", service=ARM, revision="v3", weight=arm, extra=True))
    routes = tuple(route.model_copy(update={"backend": second}) for route in routes)
    return Split(backends=tuple(backends), total=total, routes=routes)


def supports(case, feature):
    return feature in ROUTERS.find(case.router).features and feature not in case.without


def variants(case):
    """Arguments of `write` that between them use every feature."""
    routes = {Feature.HEADER_ROUTES: case.header_route, Feature.MIRROR_ROUTES: case.mirror_route}
    routes = [route for feature, route in routes.items() if supports(case, feature)]
    found = [{"weight": 0}, {"weight": 30}, {"weight": 100}]
    found += [{"weight": 20, "routes": [route]} for route in routes]
    if len(routes) > 1:
        found.append({"weight": 20, "routes": routes})
    if supports(case, Feature.ANY_TOTAL):
        found.append({"weight": 5, "total": 500})
    if supports(case, Feature.EXTRA_BACKENDS):
        found.append({"weight": 10, "arm": 15, "routes": routes})
    return found


def load(text, namespace=NAMESPACE):
    objects = [obj for obj in yaml.safe_load_all(text) if obj]
    for obj in objects:
        obj["metadata"].setdefault("namespace", namespace)
    return objects


def service(name, namespace=NAMESPACE):
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"selector": {"app": ROLLOUT}, "ports": [{"name": "http", "port": 80}]},
    }


def all_cases():
    folder = Path(__file__).parent.parent / "routers" / "cases"
    modules = [f"tests.routers.cases.{path.stem}" for path in sorted(folder.glob("*.py"))]
    return [case for module in modules for case in importlib.import_module(module).CASES]


def _renamed(text, ping_pong):
    return text.replace(STABLE, "web-ping").replace(CANARY, "web-pong") if ping_pong else text
