-- One page of everyone's debts, oldest first.
SELECT id, agent, kind, state, reason, claimable, opened_at, left(text, 300) AS text
FROM obligations
WHERE ended_at IS NULL AND kind = 'semantic_debt'
ORDER BY opened_at, id
LIMIT $size OFFSET $skip
