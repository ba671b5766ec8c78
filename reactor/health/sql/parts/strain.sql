-- Each agent's claimable debts, and its longest run of failed attempts on work that is still open.
WITH excused AS (
    SELECT number, (record ->> '$.excused_attempts')::INTEGER AS excused
    FROM store.open_obligations WHERE attempts > 0
)
SELECT
    agent,
    count(*) FILTER (kind = 'semantic_debt') AS debts,
    greatest(
        max(attempts - coalesce(excused, 0) - (state IN ('reviewing', 'delegated'))::INTEGER), 0
    ) AS failure_streak
FROM store.open_obligations LEFT JOIN excused USING (number)
WHERE claimable AND (kind = 'semantic_debt' OR attempts > 0)
GROUP BY agent
HAVING debts > 0 OR failure_streak > 0
