-- One page of everyone's debts, oldest first.
SELECT
    id, agent, kind, state, reason, claimable, opened_at, left(record ->> '$.text', 300) AS text,
    json_exists(record, '$.awaits') AS awaits_others
FROM store.open_obligations
WHERE kind = 'semantic_debt'
ORDER BY opened_at, number
LIMIT $size OFFSET $skip
