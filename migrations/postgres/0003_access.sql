CREATE TABLE users (
    name TEXT PRIMARY KEY,
    -- Without one, the user can sign in only by link.
    password_hash TEXT,
    created_at BIGINT NOT NULL
);

-- Sessions and one-time links, by the SHA-256 of their token.
CREATE TABLE tickets (
    token_hash BYTEA PRIMARY KEY,
    kind TEXT NOT NULL,
    user_name TEXT REFERENCES users,
    expires_at BIGINT NOT NULL
);

CREATE TABLE audit (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    summary TEXT NOT NULL,
    reason TEXT,
    message_id BIGINT,
    revision BIGINT,
    operation_id BIGINT
);
CREATE INDEX audit_by_message ON audit (message_id);
CREATE INDEX audit_by_operation ON audit (operation_id);
