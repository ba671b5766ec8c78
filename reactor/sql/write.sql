-- A commit's statements. Rows arrive a column at a time, as JSON arrays or as JSON lines:
-- binding them one by one costs a thousand times more. Large parameters pass through a subquery,
-- or the planner would unpack them as constants, which takes three times as long.

-- name: append_messages
INSERT INTO store.messages
SELECT
    unnest(from_json(given.sequence, '["BIGINT"]')),
    unnest(from_json(given.lane, '["VARCHAR"]')),
    unnest(from_json(given.logged_at, '["TIMESTAMPTZ"]'))
FROM (SELECT $sequence AS sequence, $lane AS lane, $logged_at AS logged_at) AS given;

-- name: append_entries
INSERT INTO store.entries
SELECT
    unnest(from_json(given.number, '["BIGINT"]')),
    unnest(from_json(given.sequence, '["BIGINT"]')),
    unnest(from_json(given.key, '["UBIGINT"]')),
    unnest(string_split(given.entry, chr(10))),
    nullif(unnest(string_split(given.result, chr(10))), 'null')
FROM (
    SELECT
        $number AS number, $sequence AS sequence, $key AS key, $entry AS entry,
        $result AS result
) AS given;

-- name: append_steps
INSERT INTO store.steps
SELECT
    unnest(range(given.first, given.first + $count)),
    unnest(from_json(given.obligation, '["BIGINT"]')),
    unnest(from_json(given.entry, '["BIGINT"]')),
    unnest(from_json(given.logged_at, '["TIMESTAMPTZ"]')),
    unnest(from_json(given.rule, '["VARCHAR"]')),
    unnest(from_json(given.kind, '["VARCHAR"]')),
    unnest(from_json(given.state, '["VARCHAR"]')),
    unnest(from_json(given.reason, '["VARCHAR"]'))
FROM (
    SELECT
        $first AS first, $obligation AS obligation, $entry AS entry, $logged_at AS logged_at,
        $rule AS rule, $kind AS kind, $state AS state, $reason AS reason
) AS given;

-- name: drop_open
DELETE FROM store.open_obligations
WHERE number IN (SELECT unnest(from_json($number, '["BIGINT"]')));

-- name: append_open
INSERT INTO store.open_obligations
SELECT unnest(store.obligation_columns(record)), record
FROM (SELECT unnest(string_split(lines, chr(10))) AS record FROM (SELECT $record AS lines));

-- name: append_final
INSERT INTO store.final_obligations
SELECT unnest(store.obligation_columns(record)), record, id_key, message_key
FROM (
    SELECT
        unnest(string_split(lines, chr(10))) AS record,
        unnest(from_json(id_keys, '["UBIGINT"]')) AS id_key,
        unnest(from_json(message_keys, '["UBIGINT"]')) AS message_key
    FROM (SELECT $record AS lines, $id_key AS id_keys, $message_key AS message_keys)
);

-- name: drop_waiting
DELETE FROM store.waiting WHERE number IN (SELECT unnest(from_json($number, '["BIGINT"]')));

-- name: append_waiting
INSERT INTO store.waiting
SELECT
    unnest(from_json($number, '["BIGINT"]')),
    unnest(from_json($why, '["VARCHAR"]')),
    unnest(string_split($fact, chr(10)));

-- name: append_quarantine
INSERT INTO store.quarantine
SELECT unnest(from_json(rejection, '{
    "number": "BIGINT", "sequence": "BIGINT", "lane": "VARCHAR", "logged_at": "TIMESTAMPTZ",
    "reason": "VARCHAR", "text": "VARCHAR"
}'))
FROM (SELECT unnest(string_split($rejection, chr(10))) AS rejection);

-- name: save_checkpoint
UPDATE store.checkpoint SET record = $record;

-- name: flush
-- Empties the write-ahead file into the main one, so that the store is one file.
CHECKPOINT;
