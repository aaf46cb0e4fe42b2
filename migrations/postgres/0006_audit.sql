-- Ids have no gaps, and each hash covers its entry and the hash before it.
CREATE TABLE audit (
    id BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    summary TEXT NOT NULL,
    reason TEXT,
    message_id BIGINT,
    revision BIGINT,
    operation_id BIGINT,
    seal TEXT,
    hash TEXT NOT NULL
);
CREATE INDEX audit_by_message ON audit (message_id);
CREATE INDEX audit_by_operation ON audit (operation_id);

CREATE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN RAISE 'the audit is append-only'; END $$;
CREATE TRIGGER audit_keeps_entries BEFORE DELETE OR TRUNCATE ON audit
    EXECUTE FUNCTION refuse_audit_change();
CREATE TRIGGER audit_keeps_words BEFORE UPDATE ON audit EXECUTE FUNCTION refuse_audit_change();
