from routers.base import Feature
from tests.support.router_cases import Case

WEIGHTS = r"/spec/(http|tls|tcp)/\d+/route/\d+/weight"

HOSTS = Case(
    name="istio-hosts",
    router="istio",
    config="virtualService: {name: web, routes: [primary]}",
    objects="""
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: web}
spec:
  hosts: [shop.example.com]
  gateways: [public]
  http:
  - name: admin
    match: [{uri: {prefix: /api/admin}}]
    directResponse: {status: 403}
  - name: primary
    match: [{uri: {prefix: /api}}]
    timeout: 5s
    route:
    - {destination: {host: web-stable, port: {number: 80}}, weight: 100}
    - destination: {host: web-canary.shop.svc.cluster.local, port: {number: 80}}
      headers: {response: {set: {x-track: next}}}
  - name: rest
    route: [{destination: {host: assets}}]
""",
    owns=(WEIGHTS,),
)

SUBSETS = Case(
    name="istio-subsets",
    router="istio",
    config="""
virtualService: {name: web}
destinationRule: {name: web, stableSubsetName: old, canarySubsetName: new}
""",
    objects="""
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: web}
spec:
  hosts: [web]
  http:
  - route:
    - {destination: {host: web, subset: old}, weight: 100}
    - {destination: {host: web, subset: new}, weight: 0}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: web}
spec:
  host: web.shop.svc.cluster.local
  subsets:
  - {name: old, labels: {app: web}}
  - {name: new, trafficPolicy: {loadBalancer: {simple: RANDOM}}}
  - {name: legacy, labels: {app: legacy}}
""",
    owns=(WEIGHTS, r"/spec/subsets/[01]/labels(/rollouts-pod-template-hash)?"),
    unfit=("{name: old,", "{name: other,"),
    services=False,
)

STREAMS = Case(
    name="istio-tls-and-tcp",
    router="istio",
    config="""
virtualServices:
- {name: secure.edge, tlsRoutes: [{port: 443, sniHosts: [shop.example.com]}]}
- {name: plain, tcpRoutes: [{port: 9000}]}
""",
    objects="""
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: secure, namespace: edge}
spec:
  hosts: [shop.example.com]
  tls:
  - match: [{port: 443, sniHosts: [shop.example.com]}]
    route:
    - {destination: {host: web-stable.shop.svc.cluster.local}, weight: 100}
    - {destination: {host: web-canary.shop.svc.cluster.local}, weight: 0}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: plain}
spec:
  hosts: [shop.example.com]
  tcp:
  - match: [{port: 9000}]
    route:
    - {destination: {host: web-stable}, weight: 100}
    - {destination: {host: web-canary}, weight: 0}
  - match: [{port: 9001}]
    route: [{destination: {host: web-canary}}]
""",
    owns=(WEIGHTS,),
    without=(Feature.HEADER_ROUTES, Feature.MIRROR_ROUTES),
)

CASES = [HOSTS, SUBSETS, STREAMS]
