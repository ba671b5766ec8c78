-- Each duty loop and MCP session: idle, working, paused or gone.
SELECT unnest(from_json(coalesce(getvariable('live')::JSON -> '$.loops', '[]'), '[{
    "agent": "VARCHAR", "holder": "VARCHAR", "state": "VARCHAR", "working": "INTEGER",
    "seen_at": "TIMESTAMPTZ", "reason": "VARCHAR", "via": "VARCHAR"
}]'), recursive := true)
