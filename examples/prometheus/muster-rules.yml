# These watch the controller itself. The fleet's alarms reach Alertmanager by musterd's own
# --alertmanager flag.
groups:
  - name: muster
    rules:
      - alert: MusterDown
        expr: up{job="muster"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The controller does not answer, so nothing is audited and its alerts will expire.
      - alert: MusterStoreFailing
        expr: muster_store_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: The controller cannot write to its database.}
      - alert: MusterDeliveryFailing
        expr: muster_delivery_failing == 1
        for: 3m
        labels: {severity: major}
        annotations: {summary: "Alarms do not reach {{ $labels.receiver }}."}
      - alert: MusterStoreSlow
        expr: histogram_quantile(0.9, rate(muster_store_commit_seconds_bucket[10m])) > 1
        for: 10m
        labels: {severity: minor}
        annotations: {summary: Commits take over a second; look at the data folder's disk.}
      - alert: MusterLoopLagging
        expr: histogram_quantile(0.99, rate(muster_loop_lag_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: minor}
        annotations: {summary: "The controller is short of CPU, so failures are found late."}
      - alert: MusterAuditsLate
        expr: muster_audit_lag_seconds > 60
        for: 10m
        labels: {severity: minor}
        annotations: {summary: Audits begin over a minute late.}
