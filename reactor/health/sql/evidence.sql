-- Completed obligations, by agent and grade of evidence.
SELECT agent, evidence, count(*) AS completed
FROM store.final_obligations
WHERE state = 'completed'
GROUP BY agent, evidence
ORDER BY agent, list_position(['text', 'structure', 'observed', 'checked', 'attested'], evidence)
