-- All of this is derived, and only makes searches fast.

-- How many messages there are, by every column that the usual searches name.
CREATE TABLE tallies (
    group_id INTEGER NOT NULL,
    queue_id INTEGER NOT NULL,
    state TEXT NOT NULL,
    origin TEXT,
    count INTEGER NOT NULL,
    -- None of them has a lower id.
    floor_id INTEGER NOT NULL
) STRICT;
CREATE UNIQUE INDEX tallies_by_key ON tallies (group_id, queue_id, state, coalesce(origin, ''));

-- How many messages of each group failed in each hour since 1970.
CREATE TABLE arrivals (
    group_id INTEGER NOT NULL,
    hour INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (group_id, hour)
) STRICT, WITHOUT ROWID;

-- The words of each message, by its id. Nixie splits them, and separates them with spaces.
CREATE VIRTUAL TABLE word_index USING fts5 (
    words, content = '', contentless_delete = 1, detail = none, tokenize = 'ascii'
);

-- One row. Later messages are not in the index yet.
CREATE TABLE word_index_progress (last_message_id INTEGER NOT NULL) STRICT;
INSERT INTO word_index_progress VALUES (0);

-- Stands in for the index: one for each batch of capture that it has not reached.
CREATE TABLE sieves (
    first_id INTEGER PRIMARY KEY,
    messages INTEGER NOT NULL,
    entries BLOB NOT NULL
) STRICT;

-- Stands in for the index for good, where one message has too much text for it.
CREATE TABLE large_sieves (message_id INTEGER PRIMARY KEY, entries BLOB NOT NULL) STRICT;

-- The messages whose words in the index are those of an earlier revision.
CREATE TABLE stale_words (message_id INTEGER PRIMARY KEY) STRICT;
