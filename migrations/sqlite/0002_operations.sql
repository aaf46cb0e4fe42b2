CREATE TABLE operations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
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
    salt BLOB NOT NULL,
    -- 1 from its start until a worker has ended it, which a cancelled run needs too.
    needs_ending INTEGER NOT NULL DEFAULT 0,
    -- The newest message when the plan was asked for. Later ones are not selected.
    last_message_id INTEGER NOT NULL,
    done INTEGER NOT NULL DEFAULT 0,
    skipped INTEGER NOT NULL DEFAULT 0,
    failed INTEGER NOT NULL DEFAULT 0,
    in_doubt INTEGER NOT NULL DEFAULT 0,
    pending INTEGER NOT NULL DEFAULT 0,
    -- Of the skipped: those that were closed as duplicates or as processed.
    closed INTEGER NOT NULL DEFAULT 0,
    failed_again INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL,
    started_at INTEGER,
    active_at INTEGER NOT NULL,
    finished_at INTEGER
) STRICT;
CREATE INDEX operations_by_state ON operations (state);
CREATE INDEX cancelled_runs ON operations (id) WHERE needs_ending = 1 AND finished_at IS NOT NULL;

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

-- Where the messages of each line of a plan failed. An origin that is unknown is ''.
CREATE TABLE operation_shares (
    operation_id INTEGER NOT NULL,
    line INTEGER NOT NULL,
    queue_id INTEGER NOT NULL,
    origin TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (operation_id, line, queue_id, origin)
) STRICT, WITHOUT ROWID;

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
    body_sha256 BLOB NOT NULL,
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
