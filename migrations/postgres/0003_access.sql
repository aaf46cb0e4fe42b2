-- `origins` is a JSON array, here and below. A user is never deleted, since the audit names users.
CREATE TABLE users (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    origins TEXT NOT NULL,
    disabled BIGINT NOT NULL DEFAULT 0,
    password_hash TEXT,
    -- The OpenID Connect provider that vouches for the user, and its own id for them.
    subject TEXT UNIQUE,
    created_at BIGINT NOT NULL,
    signed_in_at BIGINT
);

-- Sessions and one-time links, by the SHA-256 of their token.
CREATE TABLE tickets (
    token_hash BYTEA PRIMARY KEY,
    kind TEXT NOT NULL,
    user_id BIGINT REFERENCES users,
    expires_at BIGINT NOT NULL
);

CREATE TABLE tokens (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    token_hash BYTEA NOT NULL UNIQUE,
    name TEXT NOT NULL,
    user_id BIGINT REFERENCES users,
    role TEXT NOT NULL,
    origins TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    used_at BIGINT,
    revoked_at BIGINT
);

-- By the hash of a name, or of an address.
CREATE TABLE sign_in_tries (key BYTEA PRIMARY KEY, count BIGINT NOT NULL, expires_at BIGINT NOT NULL);
