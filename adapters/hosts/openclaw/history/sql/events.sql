SELECT seq, CAST(coalesce(event_json, event_zstd, 'null') AS BLOB)
FROM transcript_events
WHERE session_id = ? AND seq > ?
ORDER BY seq
