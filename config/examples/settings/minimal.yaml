# One public repository, released through Traefik.
sources:
  - name: apps
    url: https://git.example.com/team/apps.git
    path: shop
witnesses:
  - type: traefik
    pods: {namespace: traefik, selector: app.kubernetes.io/name=traefik}
providers:
  prometheusAddress: http://prometheus.monitoring:9090
