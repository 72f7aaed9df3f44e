from tests.support.router_cases import Case

INGRESS = """
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: NAME
  annotations:
    alb.ingress.kubernetes.io/listen-ports: '[{"HTTP": 80}, {"HTTPS": 443}]'
spec:
  ingressClassName: alb
  rules:
    - host: NAME.example.com
      http:
        paths:
          - path: /preview
            pathType: Prefix
            backend: {service: {name: web-canary, port: {number: 80}}}
          - path: /
            pathType: Prefix
            backend: {service: {name: root, port: {name: use-annotation}}}
"""

CASES = [
    Case(
        name="alb",
        router="alb",
        config="{ingress: front, rootService: root, servicePort: 80}",
        objects=INGRESS.replace("NAME", "front"),
        owns=(r"/metadata/annotations/alb\.ingress\.kubernetes\.io~1actions\.root",),
        unfit=("use-annotation", "http"),
    ),
    Case(
        name="alb-two-sticky-ingresses",
        router="alb",
        config="""
            ingresses: [front, back]
            rootService: root
            servicePort: 80
            annotationPrefix: alb.example.com
            stickinessConfig: {enabled: true, durationSeconds: 60}
        """,
        objects="---".join(INGRESS.replace("NAME", name) for name in ("front", "back")),
        owns=(r"/metadata/annotations/alb\.example\.com~1actions\.root",),
        unfit=("name: root", "name: other"),
    ),
]
