from tests.support.router_cases import Case

CASES = [
    Case(
        name="apisix",
        router="apisix",
        config="route: {name: web, rules: [api]}",
        objects="""
apiVersion: apisix.apache.org/v2
kind: ApisixRoute
metadata: {name: web}
spec:
  ingressClassName: apisix
  http:
  - name: assets
    match: {paths: [/assets/*]}
    backends: [{serviceName: assets, servicePort: 80}]
  - name: api
    priority: 3
    match:
      paths: [/api/*]
      exprs: [{subject: {scope: Query, name: v}, op: Equal, value: "2"}]
    plugins: [{name: cors, enable: true}]
    backends:
    - {serviceName: web-stable, servicePort: 80}
    - {serviceName: web-canary, servicePort: 80}
""",
        owns=(r"/spec/http/1/backends/\d/weight",),
    )
]
