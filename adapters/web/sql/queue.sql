-- Open obligations in the order they are served, then ended ones, newest first.
WITH matches AS NOT MATERIALIZED (
    FROM store.obligations
    WHERE ($agent IS NULL OR agent = $agent)
      AND ($kind IS NULL OR kind = $kind)
      AND CASE $state
          WHEN 'all' THEN true
          WHEN 'open' THEN ended_at IS NULL
          WHEN 'stuck' THEN ended_at IS NULL
          WHEN 'unsure' THEN ended_at IS NULL
          ELSE state = $state
      END
      AND ($state <> 'stuck' OR id IN (SELECT id FROM stuck WHERE $state = 'stuck' AND problem <> 'unsure'))
      AND ($state <> 'unsure' OR id IN (SELECT id FROM unsure WHERE $state = 'unsure'))
      AND ($text IS NULL OR starts_with(id, $text) OR thread = $text
          OR contains(lower(record ->> '$.text'), lower($text)))
), page AS (
    SELECT number FROM matches
    ORDER BY ended_at DESC NULLS FIRST, priority DESC, opened_at, number
    LIMIT $limit OFFSET $offset
)
SELECT id, agent, kind, state, reason, opened_at, (SELECT count(*) FROM matches) AS matches, record
FROM store.obligations WHERE number IN (FROM page)
ORDER BY ended_at DESC NULLS FIRST, priority DESC, opened_at, number
