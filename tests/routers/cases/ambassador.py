from plans.traffic import Matcher, MirrorRoute, RequestMatch
from tests.support.router_cases import Case

WHOLE_MIRROR = MirrorRoute(
    name="shadow",
    backend="canary",
    matches=(RequestMatch(path=Matcher(type="prefix", value="/")),),
    percentage=35,
)

CASES = [
    Case(
        name=f"ambassador-{version}",
        router="ambassador",
        config="mappings: [web]",
        objects=f"""
apiVersion: getambassador.io/{version}
kind: Mapping
metadata: {{name: web, labels: {{exposure: public}}}}
spec:
  {host}: shop.example.com
  prefix: /api/
  headers: {{x-tenant: blue}}
  resolver: endpoint
  service: http://web-stable.shop:80
""",
        mirror_route=WHOLE_MIRROR,
    )
    for version, host in (("v2", "host"), ("v3alpha1", "hostname"))
]
