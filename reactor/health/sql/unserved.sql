-- Agents with claimable obligations in their queue and no live duty loop or MCP session.
WITH loops AS (
    SELECT unnest(
        from_json(coalesce(getvariable('live')::JSON -> '$.loops', '[]'), '[{"agent": "VARCHAR", "state": "VARCHAR"}]'),
        recursive := true
    )
)
SELECT
    agent,
    count(*) AS ready,
    count(*) FILTER (kind NOT IN ('review', 'reconciliation')) AS work,
    min(opened_at) AS oldest_opened_at,
    min(opened_at) FILTER (kind NOT IN ('review', 'reconciliation')) AS oldest_work_at
FROM store.open_obligations
WHERE state = 'queued' AND claimable
    AND agent NOT IN (SELECT agent FROM loops WHERE state <> 'gone')
GROUP BY agent
ORDER BY oldest_opened_at, agent
