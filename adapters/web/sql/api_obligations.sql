WITH page AS (
    SELECT number FROM store.obligations
    WHERE number >= $start
      AND ($agent IS NULL OR agent = $agent)
      AND ($kind IS NULL OR kind = $kind)
      AND ($thread IS NULL OR thread = $thread)
      AND ($state IN ('all', state) OR ($state = 'open' AND ended_at IS NULL))
    ORDER BY number
    LIMIT $limit
)
SELECT number, record FROM store.obligations WHERE number IN (FROM page) ORDER BY number
