-- The recent `ld` calls of each link, with the reasons for the backends that they ran.
CREATE TABLE history (
    -- Higher for a later call.
    number INTEGER PRIMARY KEY,
    link INTEGER NOT NULL,
    value BLOB NOT NULL
);
CREATE INDEX history_by_link ON history (link);
