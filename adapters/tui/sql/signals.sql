-- The newest signals, newest first.
SELECT
    number, logged_at, kind, sender, recipients, thread, message, id,
    left(coalesce(text, reason), 300) AS text
FROM signals
WHERE number >= $floor
ORDER BY number DESC
LIMIT $size
