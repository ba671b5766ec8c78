SELECT agent, count(*) AS debts, min(opened_at) AS opened_at, arg_min(id, opened_at) AS id
FROM store.open_obligations
WHERE kind = 'semantic_debt' AND claimable
GROUP BY agent
ORDER BY opened_at, agent
