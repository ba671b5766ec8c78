-- Answers to work that OMEGA rejected, by agent and error.
SELECT
    agent, steps.reason AS error,
    count(*) AS rejections,
    max(logged_at) AS last_at
FROM store.steps AS steps
JOIN store.obligations AS obligations ON obligations.number = steps.obligation
WHERE rule = 'rejected' AND steps.kind NOT IN ('review', 'reconciliation')
GROUP BY agent, error
ORDER BY rejections DESC, agent, error
