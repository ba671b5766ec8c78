SELECT session_id, cold.generation, windows.session_key, cold.archive_name
FROM session_transcript_cold_archives AS cold
JOIN session_windows AS windows USING (session_id)
