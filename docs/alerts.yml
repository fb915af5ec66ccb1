# Prometheus rules for the metrics of redlock::prometheus. operating.md says how to answer each.
groups:
  - name: redis-lock
    rules:
      # A series exists only while its group holds a lock.
      - record: redis_lock:oldest_hold_age:seconds
        expr: time() - (redis_lock_oldest_hold_timestamp_seconds > 0)

      # A rate needs two samples in its range, and Prometheus scrapes once a minute by default.
      - alert: RedisLockContention
        expr: rate(redis_lock_wait_seconds_sum[5m]) > 5
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: 'On average, over 5 callers on {{ $labels.instance }} wait for "{{ $labels.group }}" locks'
          description: Run `redlock list` to find the contended names. Hold them for less time, or split them.

      - alert: RedisLockStuck
        expr: time() - (redis_lock_oldest_wait_timestamp_seconds > 0) > 60
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} has waited for a "{{ $labels.group }}" lock for over two minutes'
          description: Run `redlock deadlocks`, and then `redlock list` to find the holder.

      - alert: RedisLockLeak
        expr: redis_lock:oldest_hold_age:seconds > 3600
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} has held a "{{ $labels.group }}" lock for over an hour'
          description: Run `redlock list` to find the holder. Stop it if it is stuck.

      # The second half catches a loss that came before the first scrape of its series.
      - alert: RedisLockLost
        expr: >-
          increase(redis_lock_losses_total[5m]) > 0
          or (redis_lock_losses_total > 0 unless last_over_time(redis_lock_losses_total[1h] offset 5m))
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.instance }} lost a "{{ $labels.group }}" lock while it was working'
          description: Two holders may have overlapped. Check the data, then run `redlock doctor`.

      - alert: RedisLockUnavailable
        expr: avg without (server) (redis_lock_server_up) <= 0.5
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.instance }} can use too few lock servers to take a lock'
          description: Locking has stopped, and held leases run out. Run `redlock doctor`.

      - alert: RedisLockQuorumDegraded
        expr: redis_lock_server_up == 0 and ignoring (server) avg without (server) (redis_lock_server_up) > 0.5
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} cannot use the lock server {{ $labels.server }}'
          description: Locking stops unless a majority of the servers is up. Run `redlock doctor`.
