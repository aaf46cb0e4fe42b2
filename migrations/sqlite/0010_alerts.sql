-- Its text is masked.
CREATE TABLE alerts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL,
    event TEXT NOT NULL,
    title TEXT NOT NULL,
    text TEXT NOT NULL,
    path TEXT NOT NULL,
    at INTEGER NOT NULL
) STRICT;

-- The outbox.
CREATE TABLE alert_deliveries (
    alert_id INTEGER NOT NULL,
    destination TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'pending',
    tries INTEGER NOT NULL DEFAULT 0,
    next_at INTEGER NOT NULL,
    problem TEXT,
    PRIMARY KEY (alert_id, destination)
) STRICT;
CREATE INDEX pending_deliveries ON alert_deliveries (destination, next_at) WHERE state = 'pending';

-- What has been told, and when it ended.
CREATE TABLE alert_conditions (key TEXT PRIMARY KEY, gone_at INTEGER) STRICT;
