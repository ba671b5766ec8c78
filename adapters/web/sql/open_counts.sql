SELECT agent, kind, state, count(*) AS open FROM obligations WHERE ended_at IS NULL GROUP BY ALL
