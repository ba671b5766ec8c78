-- The store, format 1. Tables are private and live in `store`; the views in views.sql are public.
-- There are no keys or indexes: they would sit in memory and slow every append. History is found
-- by the 64-bit hashes in the `key` columns, and each hit is confirmed in full.
CREATE SCHEMA store;

-- One row: the log position, with all of the fold's state that has no table of its own.
CREATE TABLE store.checkpoint (format INTEGER NOT NULL, record VARCHAR NOT NULL);
INSERT INTO store.checkpoint VALUES (1, '{}');

-- Each log message that holds one of the entries below.
CREATE TABLE store.messages (
    sequence BIGINT NOT NULL,
    lane VARCHAR NOT NULL,
    logged_at TIMESTAMPTZ NOT NULL
);

-- Every distinct valid entry, in log order.
CREATE TABLE store.entries (
    number BIGINT NOT NULL,
    sequence BIGINT NOT NULL,
    key UBIGINT NOT NULL USING COMPRESSION uncompressed,
    entry VARCHAR NOT NULL USING COMPRESSION zstd,
    result VARCHAR
);

-- `record` is the whole obligation; the other columns are copies that make queries quick.
CREATE TABLE store.open_obligations (
    number BIGINT NOT NULL,
    id VARCHAR NOT NULL USING COMPRESSION zstd,
    agent VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    state VARCHAR NOT NULL CHECK (state NOT IN ('completed', 'suppressed')),
    thread VARCHAR NOT NULL USING COMPRESSION zstd,
    message VARCHAR USING COMPRESSION zstd,
    sender VARCHAR,
    reason VARCHAR,
    evidence VARCHAR CHECK (evidence IS NULL),
    parent VARCHAR USING COMPRESSION zstd,
    attempts INTEGER NOT NULL,
    opened_at TIMESTAMPTZ NOT NULL,
    acked_at TIMESTAMPTZ,
    ended_at TIMESTAMPTZ CHECK (ended_at IS NULL),
    source VARCHAR NOT NULL,
    priority INTEGER NOT NULL,
    due TIMESTAMPTZ,
    claimable BOOLEAN NOT NULL,
    answered_at TIMESTAMPTZ,
    record VARCHAR NOT NULL USING COMPRESSION zstd
);

-- Append-only, since a final obligation never changes.
CREATE TABLE store.final_obligations (
    number BIGINT NOT NULL,
    id VARCHAR NOT NULL USING COMPRESSION zstd,
    agent VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    state VARCHAR NOT NULL CHECK (state IN ('completed', 'suppressed')),
    thread VARCHAR NOT NULL USING COMPRESSION zstd,
    message VARCHAR USING COMPRESSION zstd,
    sender VARCHAR,
    reason VARCHAR,
    evidence VARCHAR,
    parent VARCHAR USING COMPRESSION zstd,
    attempts INTEGER NOT NULL,
    opened_at TIMESTAMPTZ NOT NULL,
    acked_at TIMESTAMPTZ,
    ended_at TIMESTAMPTZ NOT NULL,
    source VARCHAR NOT NULL,
    priority INTEGER NOT NULL,
    due TIMESTAMPTZ,
    claimable BOOLEAN NOT NULL,
    answered_at TIMESTAMPTZ,
    record VARCHAR NOT NULL USING COMPRESSION zstd,
    id_key UBIGINT NOT NULL USING COMPRESSION uncompressed,
    message_key UBIGINT NOT NULL USING COMPRESSION uncompressed,
    CHECK (CASE state WHEN 'completed' THEN evidence IS NOT NULL ELSE reason IS NOT NULL END)
);

-- Each rule that fired. `obligation` and `entry` are numbers; a deadline has no entry.
CREATE TABLE store.steps (
    number BIGINT NOT NULL,
    obligation BIGINT NOT NULL,
    entry BIGINT,
    logged_at TIMESTAMPTZ NOT NULL,
    rule VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    state VARCHAR NOT NULL,
    reason VARCHAR
);

-- Orphans, and facts held behind a verdict.
CREATE TABLE store.waiting (number BIGINT NOT NULL, why VARCHAR NOT NULL, fact VARCHAR NOT NULL);

CREATE TABLE store.quarantine (
    number BIGINT NOT NULL,
    sequence BIGINT NOT NULL,
    lane VARCHAR NOT NULL,
    logged_at TIMESTAMPTZ NOT NULL,
    reason VARCHAR NOT NULL,
    text VARCHAR NOT NULL
);
