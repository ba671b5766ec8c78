# For each alert, the instance `bad` must fire and the instance `good` must not.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - series: up{job="signal-reactor",instance="bad"}
        values: 0x60
      - series: up{job="signal-reactor",instance="good"}
        values: 1x60
    alert_rule_test:
      - alertname: ReactorDown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, job: signal-reactor, instance: bad}
            exp_annotations:
              summary: "The reactor at bad cannot be scraped."
              description: "Run `reactor doctor` there, and check Prometheus's copy of the token."

  - interval: 1m
    input_series:
      - series: reactor_healthy{job="signal-reactor",instance="bad"}
        values: 0x60
      - series: reactor_healthy{job="signal-reactor",instance="good"}
        values: 1x56 0x3
    alert_rule_test:
      - alertname: ReactorUnhealthy
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: signal-reactor, instance: bad}
            exp_annotations:
              summary: "The reactor at bad is unhealthy."
              description: "`reactor health` gives the reasons."

  - interval: 1m
    input_series:
      - series: reactor_lag_messages{job="signal-reactor",instance="bad"}
        values: 5000x60
      - series: reactor_lag_messages{job="signal-reactor",instance="good"}
        values: 900x60
    alert_rule_test:
      - alertname: ReactorLagging
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: signal-reactor, instance: bad}
            exp_annotations:
              summary: "The reactor at bad is over 1,000 messages behind the log."
              description: "Unless it is rebuilding its store, check its CPU and disk."

  - interval: 1m
    input_series:
      - series: reactor_quarantined_total{job="signal-reactor",instance="bad"}
        values: 3x55 4x5
      - series: reactor_quarantined_total{job="signal-reactor",instance="good"}
        values: 3x60
    alert_rule_test:
      - alertname: ReactorQuarantining
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: signal-reactor, instance: bad}
            exp_annotations:
              summary: "Entries were quarantined in the last 15 minutes."
              description: "Run `reactor sql 'FROM quarantine'`, and mend their sender."

  - interval: 1m
    input_series:
      - series: reactor_disk_free_bytes{job="signal-reactor",instance="bad"}
        values: 500000000x60
      - series: reactor_disk_free_bytes{job="signal-reactor",instance="good"}
        values: 2000000000x60
    alert_rule_test:
      - alertname: ReactorDiskLow
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, job: signal-reactor, instance: bad}
            exp_annotations:
              summary: "The reactor at bad has under 1 GiB of disk left."
              description: "Make room. A full disk refuses every signal."

  - interval: 1m
    input_series:
      - series: reactor_disk_free_bytes{job="signal-reactor",instance="bad"}
        values: 9000000000-10000000x60
      - series: reactor_disk_free_bytes{job="signal-reactor",instance="good"}
        values: 9000000000-1000x60
    alert_rule_test:
      - alertname: ReactorDiskFilling
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: signal-reactor, instance: bad}
            exp_annotations:
              summary: "At this rate, the disk at bad is full within a day."
              description: "Make room, or find what is growing."

  - interval: 1m
    input_series:
      - series: reactor_followers{state="gone",job="signal-reactor",instance="bad"}
        values: 1x60
      - series: reactor_followers{state="gone",job="signal-reactor",instance="good"}
        values: 0x60
    alert_rule_test:
      - alertname: FollowerGone
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: signal-reactor, instance: bad, state: gone}
            exp_annotations:
              summary: "A follower has stopped, so its source's signals are not arriving."
              description: "`reactor health` names it. Start it again."

  - interval: 1m
    input_series:
      - series: reactor_unserved_obligations{agent="coder",job="signal-reactor",instance="bad"}
        values: 2x60
      - series: reactor_unserved_obligations{agent="coder",job="signal-reactor",instance="good"}
        values: 0x60
      - series: reactor_unserved_obligations{agent="reviewer",job="signal-reactor",instance="bad"}
        values: 2x60
      - series: reactor_unserved_obligations{agent="reviewer",job="signal-reactor",instance="good"}
        values: 2x60
    alert_rule_test:
      - alertname: AgentUnserved
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: signal-reactor, instance: bad, agent: coder}
            exp_annotations:
              summary: "coder has claimable work and no duty loop."
              description: "Start its loop, or delegate the work."

  - interval: 1m
    input_series:
      - series: reactor_oldest_open_seconds{agent="coder",job="signal-reactor",instance="bad"}
        values: 14400+60x60
      - series: reactor_oldest_open_seconds{agent="coder",job="signal-reactor",instance="good"}
        values: 0+60x60
    alert_rule_test:
      - alertname: AgentStuck
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: signal-reactor, instance: bad, agent: coder}
            exp_annotations:
              summary: "coder has owed something for over four hours."
              description: "Find it with `reactor queue`, then run `reactor explain`."

  - interval: 1m
    input_series:
      - series: reactor_open_obligations{agent="coder",kind="semantic_debt",state="queued",job="signal-reactor",instance="bad"}
        values: 1x60
      - series: reactor_open_obligations{agent="coder",kind="semantic_debt",state="queued",job="signal-reactor",instance="good"}
        values: 0x50 1x10
      - series: reactor_open_obligations{agent="coder",kind="request",state="queued",job="signal-reactor",instance="bad"}
        values: 4x60
      - series: reactor_open_obligations{agent="coder",kind="request",state="queued",job="signal-reactor",instance="good"}
        values: 4x60
    alert_rule_test:
      - alertname: AgentInDebt
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: signal-reactor, instance: bad, agent: coder}
            exp_annotations:
              summary: "coder has had a debt for 30 minutes."
              description: "It acknowledged work and went quiet, or its answer was rejected. See `reactor queue`."

  - interval: 1m
    input_series:
      - series: reactor_open_obligations{agent="coder",kind="request",state="blocked",job="signal-reactor",instance="bad"}
        values: 1x60
      - series: reactor_open_obligations{agent="coder",kind="request",state="blocked",job="signal-reactor",instance="good"}
        values: 0x60
      - series: reactor_open_obligations{agent="coder",kind="request",state="blocked",job="signal-reactor",instance="unsure"}
        values: 2x60
      - series: reactor_unsure_obligations{agent="coder",job="signal-reactor",instance="unsure"}
        values: 2x60
    alert_rule_test:
      - alertname: AgentBlocked
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: signal-reactor, instance: bad, agent: coder}
            exp_annotations:
              summary: "coder has blocked work."
              description: "`reactor explain` says why. Mend the cause, then `reactor requeue`."

  - interval: 1m
    input_series:
      - series: reactor_unsure_obligations{agent="coder",job="signal-reactor",instance="bad"}
        values: 1x60
      - series: reactor_unsure_obligations{agent="coder",job="signal-reactor",instance="good"}
        values: 0x60
    alert_rule_test:
      - alertname: AnswersNeedALook
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: info, job: signal-reactor, instance: bad, agent: coder}
            exp_annotations:
              summary: "The verdict on an answer of coder is unsure."
              description: "Read it with `reactor sql unsure`, then accept or requeue it."

  - interval: 1m
    input_series:
      - series: reactor_rejections_total{agent="coder",error="ack_only",job="signal-reactor",instance="bad"}
        values: 0+1x60
      - series: reactor_rejections_total{agent="coder",error="ack_only",job="signal-reactor",instance="good"}
        values: 50x55 51x5
    alert_rule_test:
      - alertname: AgentOftenRejected
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: signal-reactor, instance: bad, agent: coder}
            exp_annotations:
              summary: "Over ten answers of coder were rejected in 30 minutes."
              description: "See why with `reactor readback`. `reactor pause` stops its attempts."
