WITH work AS NOT MATERIALIZED (
    FROM obligations WHERE kind NOT IN ('review', 'reconciliation')
), events AS (
    SELECT opened_at AS moment, 'opened' AS event FROM work WHERE opened_at >= $since
    UNION ALL
    SELECT ended_at, state FROM work WHERE ended_at >= $since
)
SELECT
    to_timestamp(epoch($since) + slot * $seconds) AS bucket,
    $seconds AS bucket_seconds,
    count(*) FILTER (event = 'opened') AS opened,
    count(*) FILTER (event = 'completed') AS completed,
    count(*) FILTER (event = 'suppressed') AS suppressed
FROM range($buckets) AS slots (slot)
LEFT JOIN events ON slot = floor((epoch(moment) - epoch($since)) / $seconds)
GROUP BY slot
ORDER BY slot
