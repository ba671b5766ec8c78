-- Null for a row that keeps only an index entry.
SELECT seq, CAST(coalesce(event_json, event_zstd) AS BLOB)
FROM transcript_events
WHERE session_id = ? AND seq > ?
ORDER BY seq
