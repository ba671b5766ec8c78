-- Null when the archive is a file.
SELECT CAST(archive_blob AS BLOB)
FROM session_transcript_cold_archives
WHERE session_id = ? AND generation = ?
