-- Each failed_*.sql gives: id, time, when sending began, certainty, reason, agent, session, run.
-- A run that was told to deliver its reply fails when the channel refuses it.
SELECT
    task_id,
    coalesce(ended_at, created_at),
    NULL,
    delivery_status = 'failed',
    error,
    agent_id,
    child_session_key,
    run_id
FROM task_runs
WHERE delivery_status = 'failed' OR (status = 'failed' AND runtime = 'cli')
