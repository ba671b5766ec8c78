-- A new generation means that the session's rows were rewritten.
SELECT
    windows.session_id,
    windows.session_key,
    windows.spawned_by,
    watermarks.generation,
    (SELECT max(seq) FROM transcript_events WHERE session_id = windows.session_id)
FROM session_windows AS windows
LEFT JOIN transcript_rewrite_watermarks AS watermarks USING (session_id)
