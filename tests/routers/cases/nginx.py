from tests.support.router_cases import Case

INGRESS = """
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  annotations: {kubernetes.io/ingress.class: nginx}
spec:
  tls: [{hosts: [web.example.com]}]
  rules:
    - host: web.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web-stable, port: {number: 80}}}}
          - {path: /docs, pathType: Prefix, backend: {service: {name: docs, port: {number: 80}}}}
"""
INTERNAL = """
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: internal}
spec:
  ingressClassName: nginx
  rules:
    - host: internal.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web-stable, port: {name: http}}}}
"""

CASES = [
    Case("nginx", "nginx", "stableIngress: web", INGRESS),
    Case("nginx-several", "nginx", "stableIngresses: [web, internal]", f"{INGRESS}---{INTERNAL}"),
]
