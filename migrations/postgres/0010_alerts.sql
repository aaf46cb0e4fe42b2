-- Its text is masked.
CREATE TABLE alerts (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    uuid TEXT NOT NULL,
    event TEXT NOT NULL,
    title TEXT NOT NULL,
    text TEXT NOT NULL,
    path TEXT NOT NULL,
    at BIGINT NOT NULL
);

-- The outbox.
CREATE TABLE alert_deliveries (
    alert_id BIGINT NOT NULL,
    destination TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'pending',
    tries BIGINT NOT NULL DEFAULT 0,
    next_at BIGINT NOT NULL,
    problem TEXT,
    PRIMARY KEY (alert_id, destination)
);
CREATE INDEX pending_deliveries ON alert_deliveries (destination, next_at) WHERE state = 'pending';

-- What has been told, and when it ended.
CREATE TABLE alert_conditions (key TEXT PRIMARY KEY, gone_at BIGINT);
