SELECT
    agent,
    count(*) AS debts,
    count(*) FILTER (reason = 'ack_without_answer' AND state <> 'blocked') AS silent,
    count(*) FILTER (state = 'blocked') AS blocked,
    min(opened_at) AS oldest_opened_at
FROM debts
GROUP BY agent
ORDER BY debts DESC, agent
