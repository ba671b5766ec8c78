SELECT id, coalesce(failed_at, enqueued_at), NULL, 1, last_error, NULL, session_key, NULL
FROM delivery_queue_entries
WHERE status = 'failed' AND queue_name LIKE 'outbound%'
