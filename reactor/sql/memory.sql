-- What memory reads. An event is a step that ends an attempt or judges an answer.

-- name: last_step
SELECT coalesce(max(number), 0) FROM store.steps;

-- name: step_time
SELECT logged_at FROM store.steps WHERE number = $step;

-- name: events_between
SELECT number, obligation, entry, logged_at, rule FROM store.steps
WHERE number > $after AND number <= $last AND list_contains(from_json($rules, '["VARCHAR"]'), rule)
ORDER BY number;

-- name: latest_events
SELECT number, obligation, entry, logged_at, rule FROM store.steps
WHERE rule IN (SELECT unnest(from_json($rules, '["VARCHAR"]'))) AND obligation IN (
    SELECT number FROM store.obligations
    WHERE agent = $agent AND ($thread IS NULL OR thread = $thread)
      AND ($overruled OR evidence IS DISTINCT FROM 'attested')
)
ORDER BY number DESC LIMIT $limit;

-- name: event_entries
SELECT number, entry FROM store.entries
WHERE number BETWEEN $low AND $high AND number IN (SELECT unnest(from_json($numbers, '["BIGINT"]')));

-- name: refused_numbers
SELECT obligation FROM store.steps WHERE rule = 'rejected'
GROUP BY obligation ORDER BY max(number) DESC LIMIT $limit;

-- name: days_since
SELECT DISTINCT logged_at::DATE FROM store.steps
WHERE number > $after AND rule IN (SELECT unnest(from_json($rules, '["VARCHAR"]')))
ORDER BY 1;

-- name: day_counts
SELECT obligations.agent, steps.rule, count(*)
FROM store.steps AS steps
JOIN store.obligations AS obligations ON obligations.number = steps.obligation
WHERE steps.logged_at >= $start AND steps.logged_at < $end
  AND steps.rule IN (SELECT unnest(from_json($rules, '["VARCHAR"]')))
GROUP BY ALL ORDER BY ALL;

-- name: day_events
SELECT number, obligation, entry, logged_at, rule FROM store.steps
WHERE logged_at >= $start AND logged_at < $end
  AND rule IN (SELECT unnest(from_json($rules, '["VARCHAR"]')))
ORDER BY number DESC LIMIT $limit;
