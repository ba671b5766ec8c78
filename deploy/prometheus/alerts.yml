# Copy these, and change the thresholds to suit. `reviewer` and `ops` are left out of two alerts,
# since many fleets staff neither. Test with: promtool test rules alerts.test.yml
groups:
  - name: signal-reactor
    rules:
      - alert: ReactorDown
        expr: up{job=~"signal-reactor.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The reactor at {{ $labels.instance }} cannot be scraped."
          description: "Run `reactor doctor` there, and check Prometheus's copy of the token."

      - alert: ReactorUnhealthy
        expr: reactor_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The reactor at {{ $labels.instance }} is unhealthy."
          description: "`reactor health` gives the reasons."

      - alert: ReactorLagging
        expr: reactor_lag_messages > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The reactor at {{ $labels.instance }} is over 1,000 messages behind the log."
          description: "Unless it is rebuilding its store, check its CPU and disk."

      - alert: ReactorQuarantining
        expr: increase(reactor_quarantined_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Entries were quarantined in the last 15 minutes."
          description: "Run `reactor sql 'FROM quarantine'`, and mend their sender."

      - alert: ReactorDiskLow
        expr: reactor_disk_free_bytes < 2^30
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The reactor at {{ $labels.instance }} has under 1 GiB of disk left."
          description: "Make room. A full disk refuses every signal."

      - alert: ReactorDiskFilling
        expr: predict_linear(reactor_disk_free_bytes[6h], 24 * 3600) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "At this rate, the disk at {{ $labels.instance }} is full within a day."
          description: "Make room, or find what is growing."

      - alert: FollowerGone
        expr: reactor_followers{state="gone"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A follower has stopped, so its source's signals are not arriving."
          description: "`reactor health` names it. Start it again."

      - alert: AgentUnserved
        expr: reactor_unserved_obligations{agent!~"reviewer|ops"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} has claimable work and no duty loop."
          description: "Start its loop, or delegate the work."

      - alert: AgentStuck
        expr: reactor_oldest_open_seconds{agent!~"reviewer|ops"} > 4 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} has owed something for over four hours."
          description: "Find it with `reactor queue`, then run `reactor explain`."

      - alert: AgentInDebt
        expr: sum without (kind, state) (reactor_open_obligations{kind="semantic_debt"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} has had a debt for 30 minutes."
          description: "It acknowledged work and went quiet, or its answer was rejected. See `reactor queue`."

      - alert: AgentBlocked
        expr: >
          sum without (kind, state) (reactor_open_obligations{state="blocked"}) > 0
          unless sum without (kind, state) (reactor_open_obligations{state="blocked"})
          == reactor_unsure_obligations
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} has blocked work."
          description: "`reactor explain` says why. Mend the cause, then `reactor requeue`."

      - alert: AnswersNeedALook
        expr: reactor_unsure_obligations > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "The verdict on an answer of {{ $labels.agent }} is unsure."
          description: "Read it with `reactor sql unsure`, then accept or requeue it."

      - alert: AgentOftenRejected
        expr: sum without (error) (increase(reactor_rejections_total[30m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "Over ten answers of {{ $labels.agent }} were rejected in 30 minutes."
          description: "See why with `reactor readback`. `reactor pause` stops its attempts."
