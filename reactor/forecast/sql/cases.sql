-- The latest open and ended work, each with its steps: rule, state, and when it really happened.
WITH chosen AS (
    (
        SELECT number, id, agent, sender, priority, due FROM store.open_obligations
        WHERE kind IN ('request', 'semantic_debt', 'reopened')
        ORDER BY opened_at DESC, number DESC LIMIT {open}
    ) UNION ALL (
        SELECT number, id, agent, sender, priority, due FROM store.final_obligations
        WHERE kind IN ('request', 'semantic_debt', 'reopened')
        ORDER BY opened_at DESC, number DESC LIMIT {ended}
    )
), taken AS (
    SELECT * FROM store.steps WHERE obligation IN (SELECT number FROM chosen)
), stated AS (
    SELECT number, coalesce(entry ->> '$.at', entry ->> '$.implied_at')::TIMESTAMPTZ AS happened_at
    FROM store.entries
    WHERE number IN (SELECT entry FROM taken)
), runs AS (
    SELECT obligation, list(
        json_array(rule, state, epoch_us(least(happened_at, logged_at)) / 1e6) ORDER BY taken.number
    ) AS steps
    FROM taken LEFT JOIN stated ON stated.number = taken.entry
    GROUP BY obligation
)
SELECT json_array(id, agent, sender, priority, epoch_us(due) / 1e6, steps)::VARCHAR
FROM chosen JOIN runs ON runs.obligation = chosen.number
ORDER BY chosen.number
