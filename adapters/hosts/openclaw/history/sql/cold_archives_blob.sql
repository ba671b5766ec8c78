-- Null when the archive is a file.
SELECT CAST(archive_blob AS BLOB)
FROM session_transcript_cold_archive_chunks
WHERE session_id = ?1 AND archive_name = ?3
UNION ALL
SELECT CAST(archive_blob AS BLOB)
FROM session_transcript_cold_archives
WHERE session_id = ?1 AND generation = ?2
