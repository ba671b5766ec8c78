-- Each agent's open obligations, and the age of the oldest.
WITH backing_off AS (
    SELECT number FROM store.open_obligations
    WHERE attempts > 0 AND state = 'queued' AND json_exists(record, '$.retry_at')
), unsure AS (
    SELECT number FROM store.open_obligations
    WHERE state = 'blocked' AND reason = 'unsure' AND (record ->> '$.verdict.outcome') = 'unsure'
)
SELECT
    agent,
    count(*) AS open,
    count(*) FILTER (state = 'queued' AND claimable AND backing_off.number IS NULL) AS ready,
    count(*) FILTER (state = 'reviewing') AS working,
    count(*) FILTER (kind = 'semantic_debt') AS debts,
    count(*) FILTER (state = 'blocked') AS blocked,
    count(*) FILTER (NOT claimable) AS watched,
    count(*) FILTER (kind IN ('review', 'reconciliation')) AS aides,
    min(opened_at) AS oldest_opened_at,
    round(epoch(now()) - epoch(min(opened_at)), 3) AS oldest_age_seconds,
    min(opened_at) FILTER (kind = 'semantic_debt') AS oldest_debt_at,
    count(unsure.number) AS unsure
FROM store.open_obligations LEFT JOIN backing_off USING (number) LEFT JOIN unsure USING (number)
GROUP BY agent
ORDER BY agent
