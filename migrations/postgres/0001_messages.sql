-- Times are microseconds since 1970. ../sqlite holds the same tables.

CREATE TABLE queues (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    broker TEXT NOT NULL,
    vhost TEXT NOT NULL,
    name TEXT NOT NULL,
    -- 0 for the stand-in that a reconciliation's built messages come from.
    is_on_broker BIGINT NOT NULL DEFAULT 1,
    health TEXT NOT NULL DEFAULT 'idle',
    problem TEXT,
    -- 1 if an administrator started it, 0 if one stopped it.
    picked BIGINT,
    -- The broker's host when it was started.
    picked_host TEXT,
    -- Subscriptions in a row that may have ended with deliveries uncommitted.
    strikes BIGINT NOT NULL DEFAULT 0,
    captured BIGINT NOT NULL DEFAULT 0,
    last_captured_at BIGINT,
    UNIQUE (broker, vhost, name)
);

CREATE TABLE failure_groups (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key BYTEA NOT NULL UNIQUE,
    first_seen BIGINT NOT NULL,
    last_seen BIGINT NOT NULL,
    latest_id BIGINT NOT NULL,
    regressed_at BIGINT,
    note TEXT,
    owner TEXT
);

-- One row. Ids come from here so that they are in commit order and never reused.
CREATE TABLE message_sequence (last_id BIGINT NOT NULL);
INSERT INTO message_sequence VALUES (0);

-- From `origin` on, the columns are derived from revision 0, but `order_key` follows edits.
CREATE TABLE messages (
    id BIGINT PRIMARY KEY,
    -- No queue is ever deleted, and a foreign key would be checked for each row.
    queue_id BIGINT NOT NULL,
    state TEXT NOT NULL,
    revision BIGINT NOT NULL DEFAULT 0,
    previous_id BIGINT,
    -- Its own id, or that of the message which first failed, if this is a second death.
    first_id BIGINT NOT NULL,
    captured_at BIGINT NOT NULL,
    closed_at BIGINT,
    broker_host TEXT NOT NULL,
    origin TEXT,
    routing_key TEXT NOT NULL,
    reason TEXT,
    message_id TEXT,
    message_type TEXT,
    framework TEXT NOT NULL,
    failure_type TEXT,
    failure_message TEXT,
    published_at BIGINT,
    failed_at BIGINT,
    group_id BIGINT NOT NULL,
    dedup_key BYTEA NOT NULL,
    business_key BYTEA,
    -- The business key or else the dedup key, and the ordering key, each scoped to the origin.
    twin_key BYTEA NOT NULL,
    order_key BYTEA
);
CREATE INDEX messages_by_state ON messages (state, id);
CREATE INDEX messages_by_group ON messages (group_id, id);
CREATE INDEX messages_by_previous ON messages (previous_id) WHERE previous_id IS NOT NULL;
-- With `|| ''`, a statement that can use one of these cannot use the index of states. On stale
-- statistics a planner would choose that, and read every message in a state for each of a batch.
CREATE INDEX unfinished_in_order ON messages (order_key, first_id)
    WHERE order_key IS NOT NULL AND state || '' IN ('open', 'replaying', 'in_doubt');
-- Partial, so that capture never pays for an index on random keys.
CREATE INDEX discarded_twins ON messages (twin_key, id) WHERE state || '' = 'discarded';
CREATE INDEX edited_twins ON messages (twin_key, id) WHERE revision > 0 AND state || '' = 'open';
CREATE INDEX edited_dead_twins ON messages (twin_key, id) WHERE revision > 0 AND state || '' = 'failed_again';

-- One row: the rules that the derived columns follow, and how far their rebuild is, if one runs.
CREATE TABLE derivation (rules BYTEA, rebuilt_through BIGINT);
INSERT INTO derivation VALUES (NULL, NULL);

-- Revision 0 is the message as it was received. No row is ever changed, and only an erasure deletes one.
CREATE TABLE revisions (
    message_id BIGINT NOT NULL,
    number BIGINT NOT NULL,
    -- None where capture or an operation made it.
    actor TEXT,
    note TEXT,
    created_at BIGINT,
    envelope BYTEA NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (message_id, number)
);

-- The messages that came from a file. A row outlives its message, so that no import undoes an erasure.
CREATE TABLE imports (
    message_id BIGINT PRIMARY KEY,
    uid BYTEA NOT NULL UNIQUE,
    audit_id BIGINT NOT NULL,
    may_have_been_sent BIGINT NOT NULL,
    fidelity TEXT NOT NULL
);
