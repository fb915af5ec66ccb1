rule_files:
  - ../../../docs/alerts.yml
evaluation_interval: 30s

tests:
  - name: contention fires after two minutes above five, and not at five
    interval: 15s
    input_series:
      - {series: 'redis_lock_wait_seconds_sum{instance="a",group="stock"}', values: 0+90x40 3600x20}
      - {series: 'redis_lock_wait_seconds_sum{instance="a",group="mail"}', values: 0+75x60}
    alert_rule_test:
      - {alertname: RedisLockContention, eval_time: 6m, exp_alerts: []}
      - alertname: RedisLockContention
        eval_time: 7m
        exp_alerts: &contention
          - exp_labels: {severity: warning, instance: a, group: stock}
            exp_annotations:
              summary: On average, over 5 callers on a wait for "stock" locks
              description: Run `redlock list` to find the contended names. Hold them for less time, or split them.
      - {alertname: RedisLockContention, eval_time: 12m, exp_alerts: []}

  - name: contention fires at the default scrape interval, though a scrape is missed
    interval: 1m
    input_series:
      - {series: 'redis_lock_wait_seconds_sum{instance="a",group="stock"}', values: 0+600x7 _ 5400+600x5}
    alert_rule_test:
      - {alertname: RedisLockContention, eval_time: 7m, exp_alerts: *contention}
      - {alertname: RedisLockContention, eval_time: 10m, exp_alerts: *contention}

  - name: a leak is one hold of over an hour, not many short ones or none
    interval: 1m
    input_series:
      - {series: 'redis_lock_oldest_hold_timestamp_seconds{instance="a",group="stuck"}', values: 60x90}
      - {series: 'redis_lock_oldest_hold_timestamp_seconds{instance="a",group="busy"}', values: 1+60x90}
      - {series: 'redis_lock_oldest_hold_timestamp_seconds{instance="a",group="idle"}', values: NaN+0x90}
    promql_expr_test:
      - expr: redis_lock:oldest_hold_age:seconds{group!="busy"}
        eval_time: 11m
        exp_samples:
          - {labels: 'redis_lock:oldest_hold_age:seconds{instance="a",group="stuck"}', value: 600}
    alert_rule_test:
      - {alertname: RedisLockLeak, eval_time: 71m, exp_alerts: []}
      - alertname: RedisLockLeak
        eval_time: 72m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, group: stuck}
            exp_annotations:
              summary: a has held a "stuck" lock for over an hour
              description: Run `redlock list` to find the holder. Stop it if it is stuck.

  - name: a loss fires at once and clears, even if it came before the first scrape
    interval: 1m
    input_series:
      - {series: 'redis_lock_losses_total{instance="a",group="stock"}', values: 0x9 1x30}
      - {series: 'redis_lock_losses_total{instance="b",group="stock"}', values: _x20 1x19}
    alert_rule_test:
      - {alertname: RedisLockLost, eval_time: 9m, exp_alerts: []}
      - alertname: RedisLockLost
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, group: stock}
            exp_annotations:
              summary: a lost a "stock" lock while it was working
              description: &overlap Two holders may have overlapped. Check the data, then run `redlock doctor`.
      - alertname: RedisLockLost
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical, instance: b, group: stock}
            exp_annotations:
              summary: b lost a "stock" lock while it was working
              description: *overlap
      - {alertname: RedisLockLost, eval_time: 30m, exp_alerts: []}

  - name: a quorum is degraded by a server that stays down, not by a blip
    interval: 30s
    input_series:
      - {series: 'redis_lock_server_up{instance="a",server="one:6379"}', values: 1x10}
      - {series: 'redis_lock_server_up{instance="a",server="two:6379"}', values: 1x10}
      - {series: 'redis_lock_server_up{instance="a",server="four:6379"}', values: 1x10}
      - {series: 'redis_lock_server_up{instance="a",server="five:6379"}', values: 1 1 1 0 1x6}
      - {series: 'redis_lock_server_up{instance="a",server="three:6379"}', values: 1 0x9}
    alert_rule_test:
      - {alertname: RedisLockQuorumDegraded, eval_time: 1m, exp_alerts: []}
      - alertname: RedisLockQuorumDegraded
        eval_time: 1m30s
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, server: "three:6379"}
            exp_annotations:
              summary: a cannot use the lock server three:6379
              description: Locking stops unless a majority of the servers is up. Run `redlock doctor`.
      - {alertname: RedisLockUnavailable, eval_time: 4m, exp_alerts: []}

  - name: an outage of one server or of a majority is critical, and no degraded quorum
    interval: 30s
    input_series:
      - {series: 'redis_lock_server_up{instance="a",server="one:6379"}', values: 1 0x9}
      - {series: 'redis_lock_server_up{instance="b",server="one:6379"}', values: 1x10}
      - {series: 'redis_lock_server_up{instance="b",server="two:6379"}', values: 1 0x9}
      - {series: 'redis_lock_server_up{instance="b",server="three:6379"}', values: 1 0x9}
    alert_rule_test:
      - {alertname: RedisLockUnavailable, eval_time: 1m, exp_alerts: []}
      - {alertname: RedisLockQuorumDegraded, eval_time: 2m, exp_alerts: []}
      - alertname: RedisLockUnavailable
        eval_time: 1m30s
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: a can use too few lock servers to take a lock
              description: &stopped Locking has stopped, and held leases run out. Run `redlock doctor`.
          - exp_labels: {severity: critical, instance: b}
            exp_annotations:
              summary: b can use too few lock servers to take a lock
              description: *stopped

  - name: a stuck lock is one wait of over two minutes, not many short ones or none
    interval: 30s
    input_series:
      - {series: 'redis_lock_oldest_wait_timestamp_seconds{instance="a",group="stuck"}', values: 30x20}
      - {series: 'redis_lock_oldest_wait_timestamp_seconds{instance="a",group="busy"}', values: 1+30x20}
      - {series: 'redis_lock_oldest_wait_timestamp_seconds{instance="a",group="idle"}', values: NaN+0x20}
    alert_rule_test:
      - {alertname: RedisLockStuck, eval_time: 2m30s, exp_alerts: []}
      - alertname: RedisLockStuck
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, group: stuck}
            exp_annotations:
              summary: a has waited for a "stuck" lock for over two minutes
              description: Run `redlock deadlocks`, and then `redlock list` to find the holder.
