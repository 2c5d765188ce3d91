telemetry:
  enabled: false

# The first-visit dialog offers to send the user's email address to Dagster.
nux:
  enabled: false

concurrency:
  runs:
    # One run already uses every core. The other runs of a backfill wait in the database queue.
    max_concurrent_runs: 2
  pools:
    # The only pool is `gpu`. With run granularity, a slot is released when its run ends.
    granularity: run
    default_limit: 1

run_queue:
  dequeue_interval_seconds: 1

run_monitoring:
  enabled: true
  poll_interval_seconds: 30
  free_slots_after_run_end_seconds: 60

retention:
  sensor:
    purge_after_days:
      skipped: 2

# Otherwise the terminal of `proofloom ui` prints every event of every run. The UI shows them all.
python_logs:
  python_log_level: INFO
