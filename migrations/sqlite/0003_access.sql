-- `origins` is a JSON array, here and below. A user is never deleted, since the audit names users.
CREATE TABLE users (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    origins TEXT NOT NULL,
    disabled INTEGER NOT NULL DEFAULT 0,
    password_hash TEXT,
    -- The OpenID Connect provider that vouches for the user, and its own id for them.
    subject TEXT UNIQUE,
    created_at INTEGER NOT NULL,
    signed_in_at INTEGER
) STRICT;

-- Sessions and one-time links, by the SHA-256 of their token.
CREATE TABLE tickets (
    token_hash BLOB PRIMARY KEY,
    kind TEXT NOT NULL,
    user_id INTEGER REFERENCES users,
    expires_at INTEGER NOT NULL
) STRICT;

CREATE TABLE tokens (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    token_hash BLOB NOT NULL UNIQUE,
    name TEXT NOT NULL,
    user_id INTEGER REFERENCES users,
    role TEXT NOT NULL,
    origins TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    used_at INTEGER,
    revoked_at INTEGER
) STRICT;

-- By the hash of a name, or of an address.
CREATE TABLE sign_in_tries (key BLOB PRIMARY KEY, count INTEGER NOT NULL, expires_at INTEGER NOT NULL) STRICT;
