-- A commit's statements. Rows arrive a column at a time, as JSON arrays or as JSON lines:
-- binding them one by one costs a thousand times more.

-- name: append_messages
INSERT INTO store.messages
SELECT
    unnest(from_json($sequence, '["BIGINT"]')),
    unnest(from_json($lane, '["VARCHAR"]')),
    unnest(from_json($logged_at, '["TIMESTAMPTZ"]'));

-- name: append_entries
INSERT INTO store.entries
SELECT
    unnest(from_json($number, '["BIGINT"]')),
    unnest(from_json($sequence, '["BIGINT"]')),
    unnest(from_json($key, '["UBIGINT"]')),
    unnest(string_split($entry, chr(10))),
    nullif(unnest(string_split($result, chr(10))), 'null');

-- name: append_steps
INSERT INTO store.steps
SELECT
    unnest(range($first, $first + $count)),
    unnest(from_json($obligation, '["BIGINT"]')),
    unnest(from_json($entry, '["BIGINT"]')),
    unnest(from_json($logged_at, '["TIMESTAMPTZ"]')),
    unnest(from_json($rule, '["VARCHAR"]')),
    unnest(from_json($kind, '["VARCHAR"]')),
    unnest(from_json($state, '["VARCHAR"]')),
    unnest(from_json($reason, '["VARCHAR"]'));

-- name: drop_open
DELETE FROM store.open_obligations
WHERE number IN (SELECT unnest(from_json($number, '["BIGINT"]')));

-- name: append_open
INSERT INTO store.open_obligations
SELECT unnest(store.obligation_columns(record)), record
FROM (SELECT unnest(string_split($record, chr(10))) AS record);

-- name: append_final
INSERT INTO store.final_obligations
SELECT unnest(store.obligation_columns(record)), record, id_key, message_key
FROM (
    SELECT
        unnest(string_split($record, chr(10))) AS record,
        unnest(from_json($id_key, '["UBIGINT"]')) AS id_key,
        unnest(from_json($message_key, '["UBIGINT"]')) AS message_key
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
