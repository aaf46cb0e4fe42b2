# Prometheus rules that replace alerts on the depth of dead-letter queues, which Nixie keeps empty.
# Every replica reports the same figures, so each rule takes their maximum or minimum.
groups:
  - name: nixie
    rules:
      - alert: DeadLetters
        expr: max by (origin) (nixie_open_messages) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} dead letters of {{ $labels.origin }} are open"
      - alert: DeadLettersNeglected
        expr: max by (origin) (nixie_oldest_open_age_seconds) > 4 * 3600
        labels: { severity: critical }
        annotations:
          summary: "A dead letter of {{ $labels.origin }} has been open for {{ $value | humanizeDuration }}"
      - alert: ReplaysInDoubt
        expr: max by (origin) (nixie_in_doubt_messages) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} replays to {{ $labels.origin }} may or may not have arrived"
      - alert: ReplaysFailAgain
        expr: max(increase(nixie_outcomes_total{outcome="failed_again"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Replayed messages are failing again
      - alert: OperationsWait
        expr: max by (state) (nixie_operations{state=~"paused|awaiting_approval"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} operations are {{ $labels.state }}"
      - alert: CaptureDown
        expr: min by (broker, vhost, queue) (nixie_capture_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.queue }} is not being captured"
      - alert: CaptureBehind
        expr: max by (broker, vhost, queue) (nixie_capture_lag_messages) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} messages wait in {{ $labels.queue }}"
      - alert: DatabaseTakesNoWrites
        expr: nixie_database_writable == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot write to its database; its disk may be full"
      - alert: SystemsDisagree
        expr: max by (reconciliation) (nixie_open_discrepancies + nixie_reconciliation_failing) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.reconciliation }} has open discrepancies, or cannot run"
      # Without this one, all the others fall silent together.
      - alert: NixieDown
        expr: absent(nixie_database_writable)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No Nixie answers, or none can read its database
