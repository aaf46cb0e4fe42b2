-- Ids have no gaps, and each hash covers its entry and the hash before it.
CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    summary TEXT NOT NULL,
    reason TEXT,
    message_id INTEGER,
    revision INTEGER,
    operation_id INTEGER,
    seal TEXT,
    hash TEXT NOT NULL
) STRICT;
CREATE INDEX audit_by_message ON audit (message_id);
CREATE INDEX audit_by_operation ON audit (operation_id);

CREATE TRIGGER audit_keeps_entries BEFORE DELETE ON audit
    BEGIN SELECT RAISE(ABORT, 'the audit is append-only'); END;
CREATE TRIGGER audit_keeps_words BEFORE UPDATE ON audit
    BEGIN SELECT RAISE(ABORT, 'the audit is append-only'); END;
