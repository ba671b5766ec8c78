SELECT id, agent, kind
FROM store.open_obligations
WHERE kind IN ('review', 'reconciliation') AND state = 'blocked' AND reason = 'attempts_exhausted'
ORDER BY number
