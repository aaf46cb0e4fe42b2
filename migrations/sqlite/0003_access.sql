CREATE TABLE users (
    name TEXT PRIMARY KEY,
    -- Without one, the user can sign in only by link.
    password_hash TEXT,
    created_at INTEGER NOT NULL
) STRICT;

-- Sessions and one-time links, by the SHA-256 of their token.
CREATE TABLE tickets (
    token_hash BLOB PRIMARY KEY,
    kind TEXT NOT NULL,
    user_name TEXT REFERENCES users,
    expires_at INTEGER NOT NULL
) STRICT;

CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    summary TEXT NOT NULL,
    reason TEXT,
    message_id INTEGER,
    revision INTEGER,
    operation_id INTEGER
) STRICT;
CREATE INDEX audit_by_message ON audit (message_id);
CREATE INDEX audit_by_operation ON audit (operation_id);
