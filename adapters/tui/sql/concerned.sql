-- The obligation that a signal most likely concerns: work before reviews, then the newest.
SELECT id
FROM obligations
WHERE thread = $thread AND ($message IS NULL OR message = $message)
ORDER BY kind IN ('review', 'reconciliation'), opened_at DESC, id
LIMIT 1
