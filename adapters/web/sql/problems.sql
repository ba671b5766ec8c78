-- Each agent's longest-stuck work in turn, with its open reviews and reconciliations.
WITH turns AS (
    SELECT id, claimable, opened_at,
        row_number() OVER (PARTITION BY agent ORDER BY claimable DESC, opened_at, id) AS turn
    FROM stuck WHERE problem <> 'unsure'
), shown AS (
    SELECT id FROM turns ORDER BY turn, claimable DESC, opened_at, id LIMIT $limit
)
SELECT id, agent, kind, state, reason, opened_at, record
FROM store.open_obligations
WHERE id IN (FROM shown) OR (kind IN ('review', 'reconciliation') AND parent IN (FROM shown))
