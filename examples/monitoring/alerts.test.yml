# promtool test rules alerts.test.yml
# A check with no exp_alerts expects silence. Each value lasts a minute.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a loop that stops answering
    interval: 1m
    input_series:
      - {series: 'up{job="reconcile"}', values: 1x9 0x20 1x9}
    alert_rule_test:
      - {alertname: ReconcileDown, eval_time: 15m}
      - alertname: ReconcileDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical, job: reconcile}
            exp_annotations:
              summary: "No watch loop answers, so no node is moved or recalled."
      - {alertname: ReconcileDown, eval_time: 35m}
  - name: cycles that fail, and not a node that does
    interval: 1m
    input_series:
      - {series: 'reconcile_alert_seconds{kind="failed",subject="the run"}', values: 0x20 stale}
      - {series: 'reconcile_alert_seconds{kind="failed",subject="n1"}', values: 0x30}
    alert_rule_test:
      - {alertname: ReconcileFailing, eval_time: 10m}
      - alertname: ReconcileFailing
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: critical, kind: failed, subject: the run}
            exp_annotations:
              summary: "Every cycle fails. See `reconcile status`."
      - {alertname: ReconcileFailing, eval_time: 25m}
  - name: a loop that answers but no longer runs
    interval: 1m
    input_series:
      - {series: 'reconcile_cycles_total{status="converged"}', values: 0+1x10 10x90}
      - {series: 'reconcile_cycles_total{status="failed"}', values: 3x100}
    alert_rule_test:
      - {alertname: ReconcileHung, eval_time: 60m}
      - alertname: ReconcileHung
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No cycle has ended for an hour."
  - name: an edit that stays broken
    interval: 1m
    input_series:
      - {series: 'reconcile_config_ok', values: 1 0x20 1x9}
    alert_rule_test:
      - {alertname: ReconcileConfigBroken, eval_time: 10m}
      - alertname: ReconcileConfigBroken
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "An edit is broken, and the last good policy is still in force."
      - {alertname: ReconcileConfigBroken, eval_time: 25m}
  - name: something that is stuck, until it clears
    interval: 1m
    input_series:
      - {series: 'reconcile_alert_seconds{kind="stuck",subject="n7"}', values: 0+60x40 stale}
      - {series: 'reconcile_alert_seconds{kind="stuck",subject="n8"}', values: 0+60x9 stale}
    alert_rule_test:
      - {alertname: ReconcileStuck, eval_time: 20m}
      - alertname: ReconcileStuck
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, kind: stuck, subject: n7}
            exp_annotations:
              summary: "n7 is stuck. See `reconcile status`."
      - {alertname: ReconcileStuck, eval_time: 45m}
  - name: a quarantined node
    interval: 1m
    input_series:
      - {series: 'reconcile_alert_seconds{kind="quarantined",subject="n3"}', values: 0+60x10 stale}
      - {series: 'reconcile_alert_seconds{kind="failed",subject="the run"}', values: 0x20}
    alert_rule_test:
      - {alertname: ReconcileNodeFailed, eval_time: 2m}
      - alertname: ReconcileNodeFailed
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, kind: quarantined, subject: n3}
            exp_annotations:
              summary: "n3: quarantined. See `reconcile status`."
      - {alertname: ReconcileNodeFailed, eval_time: 15m}
  - name: an owner that waits for its lent nodes, and not their borrower
    interval: 1m
    input_series:
      - {series: 'reconcile_group_oldest_wait_seconds{group="physics"}', values: 0+60x100}
      - {series: 'reconcile_group_oldest_wait_seconds{group="batch"}', values: 0+60x100}
      - {series: 'reconcile_lent_nodes{owner="physics",borrower="batch"}', values: 2x80 stale}
    alert_rule_test:
      - {alertname: ReconcileOwnerWaiting, eval_time: 55m}
      - alertname: ReconcileOwnerWaiting
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, group: physics}
            exp_annotations:
              summary: "physics has waited for over an hour while its nodes are on loan."
      - {alertname: ReconcileOwnerWaiting, eval_time: 90m}
  - name: a wait that outlasts its group's sla
    interval: 1m
    input_series:
      - {series: 'reconcile_group_oldest_wait_seconds{group="ci"}', values: 0+60x40}
      - {series: 'reconcile_group_oldest_wait_seconds{group="batch"}', values: 0+60x40}
      - {series: 'reconcile_group_sla_seconds{group="ci"}', values: 600x40}
      - {series: 'reconcile_group_sla_seconds{group="batch"}', values: 86400x40}
    alert_rule_test:
      - {alertname: ReconcileWaitOverSla, eval_time: 20m}
      - alertname: ReconcileWaitOverSla
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, group: ci}
            exp_annotations:
              summary: "A job of ci has waited for longer than its sla."
  - name: a drain of over a day
    interval: 1m
    input_series:
      - {series: 'reconcile_oldest_move_seconds', values: 86000+60x20 0x9}
    alert_rule_test:
      - {alertname: ReconcileMoveSlow, eval_time: 5m}
      - alertname: ReconcileMoveSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "A node has been draining for over a day. `reconcile status` names the job."
      - {alertname: ReconcileMoveSlow, eval_time: 25m}
  - name: a webhook that stays down
    interval: 1m
    input_series:
      - {series: 'reconcile_notifications_unsent', values: 1 0 1x20}
    alert_rule_test:
      - {alertname: ReconcileWebhookDown, eval_time: 10m}
      - alertname: ReconcileWebhookDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Notifications can't be posted. The loop's log says why."
