-- Who waits on whom: the open work between each sender and agent, longest wait first.
SELECT
    sender, agent,
    count(*) AS open,
    count(*) FILTER (kind = 'semantic_debt') AS debts,
    count(*) FILTER (state = 'blocked') AS blocked,
    min(opened_at) AS oldest_opened_at,
    round(epoch(now()) - epoch(min(opened_at)), 3) AS oldest_age_seconds
FROM store.open_obligations
WHERE kind NOT IN ('review', 'reconciliation')
GROUP BY sender, agent
ORDER BY oldest_opened_at, sender, agent
