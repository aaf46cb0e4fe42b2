-- One row.
CREATE TABLE installation (
    retention_days INTEGER,
    -- What the audit last recorded of the config.
    safeguards TEXT,
    -- Tells the database that was last served from a copy of it.
    identity TEXT,
    -- The newest message when it was last restored.
    restored_through INTEGER NOT NULL
) STRICT;
INSERT INTO installation (restored_through) VALUES (0);

-- The twin keys of the messages that a restored backup had. Their later claims are forgotten.
CREATE TABLE suspect_keys (key BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;
