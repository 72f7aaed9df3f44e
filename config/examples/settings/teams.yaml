# Two teams' private repositories, each kept to its own namespace, behind ingress-nginx.
namespace: weighbridge
listen: 0.0.0.0:8090
sources:
  - name: shop
    url: https://github.com/example/shop.git
    ref: main
    path: deploy/prod
    # Pushes arrive by webhook, so polling only catches a lost one.
    interval: 5m
    namespace: shop
    namespaces: [shop]
    prune: true
    auth:
      token: {secret: {name: shop-git, key: token}}
    webhook:
      secret: {secret: {name: shop-git, key: webhook}}
    commitStatus: {type: github}
  - name: billing
    url: git@git.example.com:billing/charts.git
    path: charts/billing
    cron: "*/10 * * * *"
    namespace: billing
    namespaces: [billing]
    helm:
      valuesFiles: [../../env/prod.yaml]
    auth:
      sshKey: {secret: {name: billing-git, key: identity}}
      knownHosts: {secret: {name: billing-git, key: known_hosts}}
witnesses:
  - type: ingress-nginx
    pods: {namespace: ingress-nginx, selector: app.kubernetes.io/component=controller}
providers:
  prometheusAddress: http://prometheus.monitoring:9090
  allowedHosts: [prometheus.monitoring:9090]
