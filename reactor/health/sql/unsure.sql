-- Each obligation that needs a look, because its verdict is unsure, oldest first.
SELECT
    id, agent, kind, sender, attempts, opened_at, answered_at,
    round(epoch(now()) - epoch(opened_at), 3) AS age_seconds,
    left(record ->> '$.text', 200) AS text,
    left(record ->> '$.answer', 200) AS answer
FROM store.open_obligations
WHERE state = 'blocked' AND reason = 'unsure' AND (record ->> '$.verdict.outcome') = 'unsure'
ORDER BY opened_at, number
