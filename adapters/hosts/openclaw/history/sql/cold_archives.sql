-- A large archive is kept in chunks, and then its own name is no file.
SELECT
    session_id,
    cold.generation,
    windows.session_key,
    coalesce(chunks.archive_name, cold.archive_name) AS name
FROM session_transcript_cold_archives AS cold
JOIN session_windows AS windows USING (session_id)
LEFT JOIN session_transcript_cold_archive_chunks AS chunks USING (session_id)
ORDER BY session_id, chunks.chunk_index
