WITH latest AS (
    SELECT number FROM store.final_obligations
    WHERE kind NOT IN ('review', 'reconciliation')
    ORDER BY ended_at DESC, number DESC LIMIT $limit
)
SELECT id, agent, state, evidence, ended_at, record
FROM store.final_obligations WHERE number IN (FROM latest)
ORDER BY ended_at DESC, number DESC
