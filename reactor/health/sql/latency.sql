-- Percentiles of completed work, by agent, in seconds: first ACK to answer, and request to close.
WITH spans AS (
    SELECT
        agent,
        count(*) AS completed,
        quantile_cont(epoch_us(answered_at) - epoch_us(acked_at), [0.5, 0.95, 0.99])
            FILTER (answered_at >= acked_at) AS ack,
        quantile_cont(epoch_us(ended_at) - epoch_us(opened_at), [0.5, 0.95, 0.99]) AS close
    FROM store.final_obligations
    WHERE state = 'completed' AND kind NOT IN ('review', 'reconciliation')
    GROUP BY agent
)
SELECT
    agent, completed,
    round(ack[1] / 1e6, 3) AS ack_to_answer_p50,
    round(ack[2] / 1e6, 3) AS ack_to_answer_p95,
    round(ack[3] / 1e6, 3) AS ack_to_answer_p99,
    round(close[1] / 1e6, 3) AS time_to_close_p50,
    round(close[2] / 1e6, 3) AS time_to_close_p95,
    round(close[3] / 1e6, 3) AS time_to_close_p99
FROM spans
ORDER BY agent
