CREATE TABLE rules (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    query TEXT NOT NULL,
    action TEXT NOT NULL,
    -- A JSON array.
    delays TEXT NOT NULL,
    author TEXT NOT NULL,
    person TEXT NOT NULL,
    saved_at BIGINT NOT NULL,
    -- Why, if it is.
    paused TEXT,
    version BIGINT NOT NULL DEFAULT 0,
    -- It has not looked at later messages.
    scanned_through BIGINT NOT NULL DEFAULT 0,
    -- Its last operation, and the last that had ended when it was saved or resumed.
    operation_id BIGINT,
    fresh_after BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE rule_dues (
    message_id BIGINT NOT NULL,
    rule_id BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    is_last_try BIGINT NOT NULL,
    PRIMARY KEY (message_id, rule_id)
);
CREATE INDEX rule_dues_in_turn ON rule_dues (rule_id, due_at, message_id);

CREATE TABLE rule_operations (
    rule_id BIGINT NOT NULL,
    operation_id BIGINT NOT NULL,
    is_last_try BIGINT NOT NULL,
    PRIMARY KEY (rule_id, operation_id)
);
CREATE INDEX last_tries ON rule_operations (rule_id, operation_id) WHERE is_last_try = 1;
