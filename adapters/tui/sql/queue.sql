-- One page of an agent's queue, in serving order.
SELECT
    id, agent, kind, state, reason, claimable, opened_at, left(record ->> '$.text', 300) AS text,
    json_exists(record, '$.awaits') AS awaits_others
FROM store.open_obligations
WHERE agent = $agent
ORDER BY priority DESC, opened_at, number
LIMIT $size OFFSET $skip
