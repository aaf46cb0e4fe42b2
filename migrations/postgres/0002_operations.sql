CREATE TABLE operations (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    state TEXT NOT NULL,
    note TEXT,
    actor TEXT NOT NULL,
    request TEXT NOT NULL,
    summary TEXT NOT NULL,
    -- The newest message when the plan was asked for. Later ones are not selected.
    last_message_id BIGINT NOT NULL,
    done BIGINT NOT NULL DEFAULT 0,
    skipped BIGINT NOT NULL DEFAULT 0,
    failed BIGINT NOT NULL DEFAULT 0,
    in_doubt BIGINT NOT NULL DEFAULT 0,
    pending BIGINT NOT NULL DEFAULT 0,
    failed_again BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    started_at BIGINT,
    active_at BIGINT NOT NULL,
    finished_at BIGINT
);
CREATE INDEX operations_by_state ON operations (state);

CREATE TABLE operation_items (
    operation_id BIGINT NOT NULL,
    message_id BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    line BIGINT NOT NULL,
    verdict TEXT NOT NULL,
    outcome TEXT NOT NULL,
    reason TEXT,
    codes TEXT,
    related_id BIGINT,
    finished_at BIGINT,
    PRIMARY KEY (operation_id, message_id)
);
CREATE INDEX operation_items_by_message ON operation_items (message_id);

-- The outbox. A row is committed before its message is published.
CREATE TABLE attempts (
    id BYTEA PRIMARY KEY,
    operation_id BIGINT NOT NULL,
    message_id BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    state TEXT NOT NULL,
    target TEXT NOT NULL,
    sent_key BYTEA NOT NULL,
    sent_payload BYTEA NOT NULL,
    -- The newest of each when it was written: they order it against captures and plans, clock-free.
    last_message_id BIGINT NOT NULL,
    last_operation_id BIGINT NOT NULL,
    fingerprint BYTEA NOT NULL,
    written_at BIGINT NOT NULL,
    -- 1 if it puts the message back in its dead-letter queue. It then claims nothing.
    is_return BIGINT NOT NULL,
    -- When the consumer's records are next asked about it.
    check_at BIGINT
);
CREATE INDEX attempts_by_message ON attempts (message_id);
CREATE INDEX attempts_to_check ON attempts (check_at) WHERE check_at IS NOT NULL;
CREATE INDEX unconfirmed_attempts ON attempts (state, operation_id) WHERE state <> 'confirmed';

-- An attempt takes turn 0 of each of its keys. Only a forced one takes a later turn.
CREATE TABLE claims (
    key BYTEA NOT NULL,
    turn BIGINT NOT NULL,
    attempt_id BYTEA NOT NULL,
    fingerprint BYTEA NOT NULL,
    PRIMARY KEY (key, turn)
);
CREATE INDEX claims_by_attempt ON claims (attempt_id);
CREATE INDEX forced_claims ON claims (key, fingerprint, turn) WHERE turn > 0;

-- What Nixie learned or decided about a message after sending it.
CREATE TABLE findings (
    message_id BIGINT NOT NULL,
    finding TEXT NOT NULL,
    audit_id BIGINT NOT NULL
);
CREATE INDEX findings_by_message ON findings (message_id);

-- While it has a row, nothing is published.
CREATE TABLE publishing_stop (actor TEXT NOT NULL, at BIGINT NOT NULL, reason TEXT);

CREATE TABLE leases (
    name TEXT PRIMARY KEY,
    holder BYTEA NOT NULL,
    epoch BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
