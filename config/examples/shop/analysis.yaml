apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: success-rate
spec:
  args:
    - name: revision
  metrics:
    - name: success-rate
      initialDelay: 2s
      interval: 1s
      failureLimit: 1
      successCondition: result[0] >= 0.95
      provider:
        # The address is `providers.prometheusAddress` in the daemon's settings.
        prometheus:
          query: |
            round(
              sum(rate(http_requests_total{rollouts_pod_template_hash="{{args.revision}}",code!~"5.."}[10s]))
              / sum(rate(http_requests_total{rollouts_pod_template_hash="{{args.revision}}"}[10s])),
              0.001
            )
