# Prometheus alert rules for `reconcile --yes --watch 60s --metrics 9400`, scraped as the job "reconcile".
# After an edit: promtool test rules alerts.test.yml
groups:
  - name: reconcile
    rules:
      - alert: ReconcileDown
        expr: >-
          up{job="reconcile"} == 0 or absent(up{job="reconcile"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No watch loop answers, so no node is moved or recalled."
      - alert: ReconcileFailing
        expr: >-
          reconcile_alert_seconds{kind="failed",subject="the run"}
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Every cycle fails. See `reconcile status`."
      - alert: ReconcileHung
        expr: >-
          sum without (status) (increase(reconcile_cycles_total[1h])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No cycle has ended for an hour."
      - alert: ReconcileConfigBroken
        expr: >-
          reconcile_config_ok == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "An edit is broken, and the last good policy is still in force."
      - alert: ReconcileStuck
        expr: >-
          reconcile_alert_seconds{kind=~"stuck|refused"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subject }} is {{ $labels.kind }}. See `reconcile status`."
      - alert: ReconcileNodeFailed
        expr: >-
          reconcile_alert_seconds{kind=~"failed|quarantined",subject!="the run"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subject }}: {{ $labels.kind }}. See `reconcile status`."
      - alert: ReconcileOwnerWaiting
        expr: >-
          reconcile_group_oldest_wait_seconds > 3600
          and on (job, instance, group) label_replace(reconcile_lent_nodes, "group", "$1", "owner", "(.*)")
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} has waited for over an hour while its nodes are on loan."
      - alert: ReconcileWaitOverSla
        expr: >-
          reconcile_group_oldest_wait_seconds > reconcile_group_sla_seconds
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A job of {{ $labels.group }} has waited for longer than its sla."
      - alert: ReconcileMoveSlow
        expr: >-
          reconcile_oldest_move_seconds > 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A node has been draining for over a day. `reconcile status` names the job."
      - alert: ReconcileWebhookDown
        expr: >-
          reconcile_notifications_unsent > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Notifications can't be posted. The loop's log says why."
