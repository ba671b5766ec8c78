SELECT id, agent, kind, opened_at, record
FROM store.open_obligations
WHERE id IN (SELECT id FROM unsure ORDER BY opened_at, id LIMIT $limit)
ORDER BY opened_at, number
