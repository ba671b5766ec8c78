-- Where the newest signals begin. Given as a constant, it spares reading the older ones.
SELECT coalesce(min(number), 0) AS floor
FROM (SELECT number FROM signals ORDER BY number DESC LIMIT $size)
