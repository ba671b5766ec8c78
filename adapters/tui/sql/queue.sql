-- One page of an agent's queue, in serving order.
SELECT id, agent, kind, state, reason, claimable, opened_at, left(text, 300) AS text
FROM obligations
WHERE ended_at IS NULL AND agent = $agent
ORDER BY priority DESC, opened_at, id
LIMIT $size OFFSET $skip
