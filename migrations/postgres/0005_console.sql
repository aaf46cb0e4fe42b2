-- `columns` is a JSON array.
CREATE TABLE saved_searches (name TEXT PRIMARY KEY, query TEXT NOT NULL, columns TEXT NOT NULL);

-- For each minute since 1970: how many messages failed, as `open`, and were closed in each state.
CREATE TABLE activity (
    minute BIGINT NOT NULL,
    state TEXT NOT NULL,
    origin TEXT NOT NULL,
    count BIGINT NOT NULL,
    PRIMARY KEY (minute, state, origin)
);
