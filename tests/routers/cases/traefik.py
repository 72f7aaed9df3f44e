from tests.support.router_cases import Case

WEIGHTED = """
apiVersion: traefik.io/v1alpha1
kind: TraefikService
metadata: {name: web}
spec:
  weighted:
    services:
      - {name: web-stable, port: 80}
      - {name: web-canary, port: http, passHostHeader: false}
"""

CASES = [
    Case(
        "traefik",
        "traefik",
        "weightedTraefikServiceName: web",
        WEIGHTED,
        owns=(r"/spec/weighted/services/[01]/weight",),
    )
]
