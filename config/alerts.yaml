# Example Prometheus rules. They expect the replicas to be scraped under the job `weighbridge`.
groups:
  - name: weighbridge
    rules:
      - alert: WeighbridgeDown
        expr: absent(up{job="weighbridge"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica answers. Pods keep serving, but nothing is released or aborted.

      - alert: WeighbridgeSourceUnserved
        expr: max by (source) (weighbridge_source_serving) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica holds the Lease of source {{ $labels.source }}.

      # Raise the age above the schedule of any source that syncs less often.
      - alert: WeighbridgeSourceStale
        expr: weighbridge_source_sync_age_seconds > 900 unless weighbridge_source_suspended == 1
        labels: {severity: warning}
        annotations:
          summary: Source {{ $labels.source }} has not been read for {{ $value | humanizeDuration }}.

      - alert: WeighbridgeSourceErrors
        expr: weighbridge_source_errors > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Source {{ $labels.source }} has errors. `weighbridge status` lists them.

      - alert: WeighbridgeSourceSuspended
        expr: weighbridge_source_suspended == 1
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: Source {{ $labels.source }} is still suspended.

      - alert: WeighbridgeRolloutDegraded
        expr: weighbridge_rollout_phase{phase="Degraded"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rollout_namespace }}/{{ $labels.rollout }} is aborted or makes no progress."

      - alert: WeighbridgeSplitUnconfirmed
        expr: weighbridge_rollout_unconfirmed_seconds > 300
        labels: {severity: critical}
        annotations:
          summary: The router has not confirmed the split of {{ $labels.rollout_namespace }}/{{ $labels.rollout }}.

      - alert: WeighbridgeReconcileErrors
        expr: sum by (instance) (increase(weighbridge_reconciles_total{outcome="error"}[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Passes on {{ $labels.instance }} keep failing. Its log has the traceback.

      - alert: WeighbridgeQueueBacklog
        expr: weighbridge_queue_depth > 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} objects are waiting for a pass on {{ $labels.instance }}."

      - alert: WeighbridgeAnnouncementsFailing
        expr: sum by (channel) (increase(weighbridge_announcements_total{outcome="failed"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.channel }} does not take what is sent to it."
