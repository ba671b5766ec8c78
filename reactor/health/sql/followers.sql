-- Each `reactor follow`: following or gone.
SELECT unnest(from_json(coalesce(getvariable('live')::JSON -> '$.followers', '[]'), '[{
    "host": "VARCHAR", "path": "VARCHAR", "state": "VARCHAR", "seen_at": "TIMESTAMPTZ",
    "sent": "BIGINT", "rejected": "BIGINT"
}]'), recursive := true)
