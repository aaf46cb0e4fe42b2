-- All of this is derived, and only makes searches fast.

-- How many messages there are, by every column that the usual searches name.
CREATE TABLE tallies (
    group_id BIGINT NOT NULL,
    queue_id BIGINT NOT NULL,
    state TEXT NOT NULL,
    origin TEXT,
    count BIGINT NOT NULL,
    -- None of them has a lower id.
    floor_id BIGINT NOT NULL
);
CREATE UNIQUE INDEX tallies_by_key ON tallies (group_id, queue_id, state, coalesce(origin, ''));

-- How many messages of each group failed in each hour since 1970.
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
CREATE TABLE word_index_progress (last_message_id BIGINT NOT NULL);
INSERT INTO word_index_progress VALUES (0);

-- Stands in for the index: one for each batch of capture that it has not reached.
CREATE TABLE sieves (
    first_id BIGINT PRIMARY KEY,
    messages BIGINT NOT NULL,
    entries BYTEA NOT NULL
);

-- Hashes do not compress.
ALTER TABLE sieves ALTER entries SET STORAGE EXTERNAL;

-- Stands in for the index for good, where one message has too much text for it.
CREATE TABLE large_sieves (message_id BIGINT PRIMARY KEY, entries BYTEA NOT NULL);

-- The messages whose words in the index are those of an earlier revision.
CREATE TABLE stale_words (message_id BIGINT PRIMARY KEY);
