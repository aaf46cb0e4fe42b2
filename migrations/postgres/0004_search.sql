-- All of this is derived, and only makes searches fast.

-- How many messages there are, by every column that the usual searches name.
CREATE TABLE tallies (
    group_id BIGINT NOT NULL,
    queue_id BIGINT NOT NULL,
    state TEXT NOT NULL,
    origin TEXT,
    count BIGINT NOT NULL,
    PRIMARY KEY (group_id, queue_id, state)
);

-- How many messages each group got in each hour since 1970.
CREATE TABLE arrivals (
    group_id BIGINT NOT NULL,
    hour BIGINT NOT NULL,
    count BIGINT NOT NULL,
    PRIMARY KEY (group_id, hour)
);

-- The words of each message, by its id. Nixie splits them, and separates them with spaces.
CREATE TABLE word_index (rowid BIGINT PRIMARY KEY, words TEXT NOT NULL);
CREATE INDEX word_index_by_word ON word_index USING gin (string_to_array(words COLLATE "C", ' '));

-- One row. Later messages are not in the index yet.
CREATE TABLE word_index_progress (last_message_id BIGINT NOT NULL, decoder BYTEA);
INSERT INTO word_index_progress VALUES (0, NULL);

-- The messages whose words in the index are those of an earlier revision.
CREATE TABLE stale_words (message_id BIGINT PRIMARY KEY);
