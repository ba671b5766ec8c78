-- Who is stuck, on what and since when, with the reviews and reconciliations of that work.
-- Claimable work comes first, then the oldest. What only needs a look comes last.
WITH aides AS (
    SELECT parent, list(kind || ' for ' || agent ORDER BY number) AS aides,
        bool_or(kind = 'reconciliation') AS is_undelivered
    FROM store.open_obligations
    WHERE kind IN ('review', 'reconciliation') AND parent IS NOT NULL
    GROUP BY parent
), unsure AS (
    SELECT number FROM store.open_obligations
    WHERE state = 'blocked' AND reason = 'unsure' AND (record ->> '$.verdict.outcome') = 'unsure'
)
SELECT
    id, agent, kind, state,
    CASE
        WHEN unsure.number IS NOT NULL THEN 'unsure'
        WHEN state = 'blocked' THEN 'blocked'
        WHEN state = 'answered' AND reason = 'unverifiable' THEN 'unverifiable'
        WHEN kind = 'semantic_debt' THEN 'debt'
        WHEN kind = 'reopened' THEN 'reopened'
        WHEN is_undelivered THEN 'undelivered'
        WHEN aides.parent IS NOT NULL THEN 'overdue'
        WHEN state IN ('reviewing', 'delegated') THEN NULL
        WHEN due < now() AND kind = 'request' THEN 'overdue'
        WHEN kind IN ('review', 'reconciliation') AND work.parent IS NULL THEN kind
    END AS problem,
    reason, sender, left(record ->> '$.text', 200) AS text, opened_at,
    round(epoch(now()) - epoch(opened_at), 3) AS age_seconds,
    claimable, coalesce(aides, []) AS aides
FROM store.open_obligations AS work
LEFT JOIN aides ON aides.parent = work.id
LEFT JOIN unsure USING (number)
WHERE problem IS NOT NULL
ORDER BY problem = 'unsure', claimable DESC, opened_at, number
