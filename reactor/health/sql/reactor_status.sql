-- The reactor's lag and quarantine, the size of log and store, and the free disk.
SELECT
    coalesce((record ->> '$.position.sequence')::BIGINT, 0) AS sequence,
    coalesce((record ->> '$.counts.signals')::BIGINT, 0) AS signals,
    (SELECT count(*) FROM store.waiting WHERE why = 'orphan') AS orphans,
    (SELECT count(*) FROM store.quarantine) AS quarantined,
    (SELECT max(logged_at) FROM store.quarantine) AS last_quarantined_at,
    unnest(from_json(coalesce(getvariable('live')::JSON, '{}'), '{
        "lag": "BIGINT", "lag_seconds": "DOUBLE",
        "log_bytes": "BIGINT", "store_bytes": "BIGINT", "free_disk_bytes": "BIGINT"
    }'))
FROM store.checkpoint
