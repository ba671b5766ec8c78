-- Text is read in a second step, so that only these rows' records are parsed.
WITH first AS MATERIALIZED (SELECT * EXCLUDE (text) FROM ({stuck} LIMIT 20))
SELECT first.*, left(record ->> '$.text', 200) AS text
FROM first JOIN store.open_obligations AS work USING (id)
ORDER BY first.problem = 'unsure', first.claimable DESC, first.opened_at, work.number
