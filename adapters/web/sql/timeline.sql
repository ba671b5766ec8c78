-- The page asks `reactor explain`, which reads these same rows.
SELECT steps.logged_at, rule, kind, state, reason, entries.entry
FROM steps LEFT JOIN entries ON entries.number = steps.entry
WHERE obligation = $id
ORDER BY steps.number
