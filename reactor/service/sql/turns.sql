-- The numbers of the entries that are turns of these threads, as reactor/fold/turns.py tells them.
-- Entries have no column for their thread, so only those since the threads began are read.
WITH wanted AS (
    SELECT unnest(from_json($threads, '["VARCHAR"]')) AS thread
), moves AS MATERIALIZED (
    SELECT thread, message, entry, rule
    FROM store.steps AS steps
    JOIN store.obligations AS obligations ON obligations.number = steps.obligation
    WHERE thread IN (FROM wanted)
), since AS (
    SELECT number, entry FROM store.entries WHERE number >= (SELECT min(entry) FROM moves)
)
SELECT
    coalesce(accepted.thread, since.entry ->> '$.thread') AS place, accepted.message, number
FROM since
LEFT JOIN (FROM moves WHERE rule = 'accepted') AS accepted ON accepted.entry = since.number
WHERE CASE
    WHEN starts_with(since.entry, '{"type":"report"')
        THEN accepted.thread IS NOT NULL AND len(json_keys(since.entry, '$.verdict.receipt')) > 0
    WHEN contains(since.entry, '"kind":"received"') OR contains(since.entry, '"actions":[{')
        THEN (since.entry ->> '$.kind') = 'received'
            OR ((since.entry ->> '$.kind') = 'answered'
                AND json_array_length(since.entry, '$.actions') > 0)
END AND place IN (FROM wanted)
ORDER BY number;
