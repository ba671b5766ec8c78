-- The host logs a refusal by the channel as 'unknown'.
SELECT
    source_id, occurred_at, occurred_at - duration_ms, 1, error_code, agent_id, session_key, run_id
FROM audit_events
WHERE action = 'message.outbound.finished' AND message_outcome IN ('failed', 'unknown')
