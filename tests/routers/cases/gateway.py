from plans.traffic import MirrorRoute, RequestMatch
from routers.base import Feature
from tests.support.router_cases import HEADER_ROUTE, MIRROR_ROUTE, Case

HTTP = """
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web, labels: {team: web}}
spec:
  parentRefs: [{name: edge}]
  rules:
    - filters:
        - {type: RequestHeaderModifier, requestHeaderModifier: {add: [{name: Via, value: edge}]}}
      backendRefs:
        - {name: web-stable, port: 80}
        - {name: web-canary, port: 80}
    - matches: [{path: {value: /preview}}]
      backendRefs: [{name: web-canary, port: 80}]
"""


def plain(kind, version="v1", more=""):
    return f"""
apiVersion: gateway.networking.k8s.io/{version}
kind: {kind}
metadata: {{name: web}}
spec:
  parentRefs: [{{name: edge}}]
  {more}
  rules:
    - backendRefs: [{{name: web-stable, port: 80}}, {{name: web-canary, port: 80}}]
"""


def case(name, config, objects, **more):
    defaults = r"/spec/rules/0/(matches|backendRefs/[01]/(group|kind))"
    owns = (r"/spec/rules/0/backendRefs/[01]/weight", r"/metadata/(labels|annotations).*", defaults)
    return Case(f"gateway-{name}", "argoproj-labs/gatewayAPI", config, objects, owns, **more)


def mirror(match):
    return MirrorRoute(**MIRROR_ROUTE.model_dump() | {"matches": (match,)})


NO_ROUTES = (Feature.HEADER_ROUTES, Feature.MIRROR_ROUTES)
BY_HEADER = RequestMatch(headers=(HEADER_ROUTE.headers[0].model_copy(update={"name": "X-Copy"}),))

CASES = [
    case("http", "httpRoute: web", HTTP),
    case(
        "whole-rule-mirror",
        "httpRoutes: [{name: web, useHeaderRoutes: true}]",
        plain("HTTPRoute"),
        mirror_route=mirror(RequestMatch(path={"type": "prefix", "value": "/"})),
    ),
    case("grpc", "grpcRoute: web", plain("GRPCRoute"), mirror_route=mirror(BY_HEADER)),
    case("tcp", "tcpRoute: web", plain("TCPRoute", "v1alpha2"), without=NO_ROUTES),
    case(
        "tls",
        "tlsRoute: web",
        plain("TLSRoute", more="hostnames: [web.example.com]"),
        without=NO_ROUTES,
    ),
    case("selector", "httpRouteSelector: {matchLabels: {team: web}}", HTTP, without=NO_ROUTES),
]
