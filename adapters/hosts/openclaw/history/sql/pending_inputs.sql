SELECT seq, session_id, session_key, state, accepted_at, run_id, CAST(message_json AS BLOB)
FROM session_pending_inputs
WHERE consumed_event_id IS NULL
ORDER BY seq
