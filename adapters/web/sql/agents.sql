WITH loops AS (
    SELECT agent,
        arg_min(state, list_position(['working', 'idle', 'paused', 'gone'], state)) AS loop
    FROM duty_state GROUP BY agent
), problems AS (
    SELECT agent, count(*) AS stuck FROM stuck WHERE problem <> 'unsure' GROUP BY agent
)
SELECT
    agent, loop, coalesce(stuck, 0) AS stuck, coalesce(open, 0) AS open,
    coalesce(ready, 0) AS ready, coalesce(debts, 0) AS debts, oldest_opened_at
FROM queues FULL JOIN loops USING (agent) LEFT JOIN problems USING (agent)
ORDER BY agent
