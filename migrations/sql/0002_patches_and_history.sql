-- How many of the reused objects had their lines or checksums patched.
ALTER TABLE builds ADD COLUMN patched INTEGER NOT NULL DEFAULT 0;

-- These described keys on whole modules. No key on contents can be compared with them.
DELETE FROM key_parts;

-- The recent `ld` calls of each link, with the reasons for the backends that they ran.
CREATE TABLE history (
    -- Higher for a later call.
    number INTEGER PRIMARY KEY,
    link INTEGER NOT NULL,
    value BLOB NOT NULL
);
CREATE INDEX history_by_link ON history (link);
