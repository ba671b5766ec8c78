SELECT session_id, generation, session_key, archive_name
FROM session_transcript_archives
ORDER BY created_at
