-- Each open debt, with its reason and the age of its request, oldest first.
SELECT
    id, agent, sender, state, reason, attempts, claimable, opened_at, acked_at,
    round(epoch(now()) - epoch(opened_at), 3) AS age_seconds,
    left(record ->> '$.text', 200) AS text
FROM store.open_obligations
WHERE kind = 'semantic_debt'
ORDER BY opened_at, number
