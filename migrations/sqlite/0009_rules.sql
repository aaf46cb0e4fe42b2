CREATE TABLE rules (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    query TEXT NOT NULL,
    action TEXT NOT NULL,
    -- A JSON array.
    delays TEXT NOT NULL,
    author TEXT NOT NULL,
    person TEXT NOT NULL,
    saved_at INTEGER NOT NULL,
    -- Why, if it is.
    paused TEXT,
    version INTEGER NOT NULL DEFAULT 0,
    -- It has not looked at later messages.
    scanned_through INTEGER NOT NULL DEFAULT 0,
    -- Its last operation, and the last that had ended when it was saved or resumed.
    operation_id INTEGER,
    fresh_after INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE rule_dues (
    message_id INTEGER NOT NULL,
    rule_id INTEGER NOT NULL,
    due_at INTEGER NOT NULL,
    is_last_try INTEGER NOT NULL,
    PRIMARY KEY (message_id, rule_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX rule_dues_in_turn ON rule_dues (rule_id, due_at, message_id);

CREATE TABLE rule_operations (
    rule_id INTEGER NOT NULL,
    operation_id INTEGER NOT NULL,
    is_last_try INTEGER NOT NULL,
    PRIMARY KEY (rule_id, operation_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX last_tries ON rule_operations (rule_id, operation_id) WHERE is_last_try = 1;
