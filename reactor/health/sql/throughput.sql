-- Work opened against work closed, in at most 61 buckets that suit the history's span.
WITH work AS NOT MATERIALIZED (
    SELECT epoch_ms(opened_at) AS opened, epoch_ms(ended_at) AS ended, state
    FROM store.obligations WHERE kind NOT IN ('review', 'reconciliation')
), span AS (
    SELECT min(opened) AS low, greatest(max(opened), max(ended)) AS high FROM work
), size AS MATERIALIZED (
    SELECT low, high, 1000 * coalesce(
        list_filter(
            [1, 5, 15, 60, 300, 900, 3600, 10800, 21600, 86400, 604800],
            lambda seconds: seconds * 60000::BIGINT >= high - low
        )[1],
        604800 * (1 + (high - low) // 36288000000)
    ) AS width
    FROM span
), opened AS (
    SELECT floor(opened / width)::BIGINT AS slot, count(*) AS opened FROM work, size GROUP BY slot
), closed AS (
    SELECT floor(ended / width)::BIGINT AS slot, count(*) AS closed,
        count(*) FILTER (state = 'completed') AS completed
    FROM work, size WHERE ended IS NOT NULL GROUP BY slot
), slots AS (
    SELECT width,
        unnest(generate_series(floor(low / width)::BIGINT, floor(high / width)::BIGINT)) AS slot
    FROM size
)
SELECT
    to_timestamp(slot * width / 1000) AS bucket,
    width // 1000 AS bucket_seconds,
    coalesce(opened, 0) AS opened,
    coalesce(closed, 0) AS closed,
    coalesce(completed, 0) AS completed,
    coalesce(closed - completed, 0) AS suppressed
FROM slots LEFT JOIN opened USING (slot) LEFT JOIN closed USING (slot)
ORDER BY bucket
