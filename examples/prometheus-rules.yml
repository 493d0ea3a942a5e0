# Alert rules for `iogauge watch`. Name this file under `rule_files` in prometheus.yml.
groups:
  - name: iogauge
    rules:
      - alert: StorageStalled
        expr: iogauge_stalled == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.target }} on {{ $labels.instance }} is stalled or failing"

      # Only a watch on other hosts or on pods has this metric.
      - alert: StorageHostLost
        expr: iogauge_host_lost == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.target }} is not watched, because its host or pod does not answer"

      # A short stall can begin and end between two scrapes.
      - alert: StorageHadStalls
        expr: increase(iogauge_stalls_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }} on {{ $labels.instance }} stalled in the last 15 minutes"
          description: "`iogauge report latest` on that host has the times and the diagnoses."

      - alert: StorageObjectiveMissed
        expr: iogauge_objective_missed == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }} on {{ $labels.instance }} misses {{ $labels.objective }}"

      # With --passive, this also fires for a disk that is idle.
      - alert: StorageObjectiveUndecided
        expr: iogauge_objective_met + iogauge_objective_missed == 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.objective }} cannot be judged for {{ $labels.target }} on {{ $labels.instance }}"

      # The file of --metrics-file stays as it was if the watch is killed, or cannot write it.
      - alert: StorageWatchStopped
        expr: iogauge_watch_running == 0 or time() - iogauge_watch_update_timestamp_seconds > 180
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "iogauge on {{ $labels.instance }} is no longer watching"

      # This expects the scrape job of --metrics to be called iogauge.
      - alert: StorageWatchUnreachable
        expr: up{job="iogauge"} == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "iogauge on {{ $labels.instance }} does not answer"

      - alert: StorageAlertCommandFailing
        expr: increase(iogauge_alerts_total{outcome="failed"}[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The --on-alert command of iogauge on {{ $labels.instance }} fails"
