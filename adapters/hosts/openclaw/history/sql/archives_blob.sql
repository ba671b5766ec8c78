SELECT CAST(archive_blob AS BLOB)
FROM session_transcript_archives
WHERE session_id = ?1 AND generation = ?2 AND archive_name = ?3
