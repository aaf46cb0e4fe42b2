CREATE TABLE operations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    state TEXT NOT NULL,
    note TEXT,
    actor TEXT NOT NULL,
    request TEXT NOT NULL,
    summary TEXT NOT NULL,
    -- The newest message when the plan was asked for. Later ones are not selected.
    last_message_id INTEGER NOT NULL,
    done INTEGER NOT NULL DEFAULT 0,
    skipped INTEGER NOT NULL DEFAULT 0,
    failed INTEGER NOT NULL DEFAULT 0,
    in_doubt INTEGER NOT NULL DEFAULT 0,
    pending INTEGER NOT NULL DEFAULT 0,
    failed_again INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL,
    started_at INTEGER,
    active_at INTEGER NOT NULL,
    finished_at INTEGER
) STRICT;
CREATE INDEX operations_by_state ON operations (state);

CREATE TABLE operation_items (
    operation_id INTEGER NOT NULL,
    message_id INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    line INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    outcome TEXT NOT NULL,
    reason TEXT,
    codes TEXT,
    related_id INTEGER,
    finished_at INTEGER,
    PRIMARY KEY (operation_id, message_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX operation_items_by_message ON operation_items (message_id);

-- The outbox. A row is committed before its message is published.
CREATE TABLE attempts (
    id BLOB PRIMARY KEY,
    operation_id INTEGER NOT NULL,
    message_id INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    state TEXT NOT NULL,
    target TEXT NOT NULL,
    sent_key BLOB NOT NULL,
    sent_payload BLOB NOT NULL,
    -- The newest of each when it was written: they order it against captures and plans, clock-free.
    last_message_id INTEGER NOT NULL,
    last_operation_id INTEGER NOT NULL,
    fingerprint BLOB NOT NULL,
    written_at INTEGER NOT NULL,
    -- 1 if it puts the message back in its dead-letter queue. It then claims nothing.
    is_return INTEGER NOT NULL,
    -- When the consumer's records are next asked about it.
    check_at INTEGER
) STRICT, WITHOUT ROWID;
CREATE INDEX attempts_by_message ON attempts (message_id);
CREATE INDEX attempts_to_check ON attempts (check_at) WHERE check_at IS NOT NULL;
CREATE INDEX unconfirmed_attempts ON attempts (state, operation_id) WHERE state <> 'confirmed';

-- An attempt takes turn 0 of each of its keys. Only a forced one takes a later turn.
CREATE TABLE claims (
    key BLOB NOT NULL,
    turn INTEGER NOT NULL,
    attempt_id BLOB NOT NULL,
    fingerprint BLOB NOT NULL,
    PRIMARY KEY (key, turn)
) STRICT, WITHOUT ROWID;
CREATE INDEX claims_by_attempt ON claims (attempt_id);
CREATE INDEX forced_claims ON claims (key, fingerprint, turn) WHERE turn > 0;

-- What Nixie learned or decided about a message after sending it.
CREATE TABLE findings (
    message_id INTEGER NOT NULL,
    finding TEXT NOT NULL,
    audit_id INTEGER NOT NULL
) STRICT;
CREATE INDEX findings_by_message ON findings (message_id);

-- While it has a row, nothing is published.
CREATE TABLE publishing_stop (actor TEXT NOT NULL, at INTEGER NOT NULL, reason TEXT) STRICT;

CREATE TABLE leases (
    name TEXT PRIMARY KEY,
    holder BLOB NOT NULL,
    epoch INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;
