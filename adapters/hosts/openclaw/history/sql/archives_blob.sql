SELECT CAST(archive_blob AS BLOB)
FROM session_transcript_archives
WHERE session_id = ? AND generation = ?
