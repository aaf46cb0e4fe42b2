CREATE TABLE operations (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    state TEXT NOT NULL,
    note TEXT,
    action TEXT NOT NULL,
    -- Who planned it, who asked for its start, and who approved that. A token's person is its owner.
    actor TEXT NOT NULL,
    person TEXT NOT NULL,
    requested_by TEXT,
    requesting_person TEXT,
    approved_by TEXT,
    request TEXT NOT NULL,
    -- Apart from the rest of the request, since they may hold payload, and go when that is erased.
    fixes TEXT,
    -- The origins that its planner could see, unless that was all.
    scope TEXT,
    -- The search that selected its messages, or those of the operation that it follows.
    query TEXT,
    summary TEXT NOT NULL,
    -- It goes into the seal of the outcomes, so that no body can be guessed from that.
    salt BYTEA NOT NULL,
    -- 1 from its start until a worker has ended it, which a cancelled run needs too.
    needs_ending BIGINT NOT NULL DEFAULT 0,
    -- The newest message when the plan was asked for. Later ones are not selected.
    last_message_id BIGINT NOT NULL,
    done BIGINT NOT NULL DEFAULT 0,
    skipped BIGINT NOT NULL DEFAULT 0,
    failed BIGINT NOT NULL DEFAULT 0,
    in_doubt BIGINT NOT NULL DEFAULT 0,
    pending BIGINT NOT NULL DEFAULT 0,
    -- Of the skipped: those that were closed as duplicates or as processed.
    closed BIGINT NOT NULL DEFAULT 0,
    failed_again BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    started_at BIGINT,
    active_at BIGINT NOT NULL,
    finished_at BIGINT
);
CREATE INDEX operations_by_state ON operations (state);
CREATE INDEX cancelled_runs ON operations (id) WHERE needs_ending = 1 AND finished_at IS NOT NULL;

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

-- Where the messages of each line of a plan failed. An origin that is unknown is ''.
CREATE TABLE operation_shares (
    operation_id BIGINT NOT NULL,
    line BIGINT NOT NULL,
    queue_id BIGINT NOT NULL,
    origin TEXT NOT NULL,
    count BIGINT NOT NULL,
    PRIMARY KEY (operation_id, line, queue_id, origin)
);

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
    body_sha256 BYTEA NOT NULL,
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
