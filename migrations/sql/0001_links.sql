-- Every `value` is a checksummed bincode blob. Changing the layout of one takes a migration.

-- One parsed object file or archive member, shared by all links that contain these bytes.
CREATE TABLE units (
    digest BLOB PRIMARY KEY,
    value BLOB NOT NULL
);

-- What was read from a unit beyond its summary, once a question needed it.
CREATE TABLE extracts (
    digest BLOB NOT NULL,
    kind TEXT NOT NULL,
    -- The build of thindb that made it. Another build reads the bitcode again.
    build TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (digest, kind)
);

CREATE TABLE links (
    id INTEGER PRIMARY KEY,
    -- An absolute path.
    output BLOB NOT NULL UNIQUE,
    -- Higher for a link that was made later.
    recency INTEGER NOT NULL,
    -- The build of thindb whose `decisions` follow from the link's `inputs`, or null if they do not.
    decided_by TEXT,
    -- Why lld had to perform the latest `ld` call, if it did.
    handed_over TEXT,
    -- The major version of that lld, if it is not the one that thindb models.
    other_lld INTEGER
);

-- Plain columns, so that a link outlives any change to the blobs. In a list, a zero byte ends each item.
CREATE TABLE commands (
    link INTEGER PRIMARY KEY,
    directory BLOB NOT NULL,
    arguments BLOB NOT NULL,
    -- What `thindb index` made the arguments from. Empty for a link line.
    indexed_paths BLOB NOT NULL
);

-- Each path that a link depends on, in the version that the link last saw.
CREATE TABLE inputs (
    link INTEGER NOT NULL,
    path BLOB NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (path, link)
);
CREATE INDEX inputs_by_link ON inputs (link);

-- A unit is deleted with its last row here.
CREATE TABLE input_units (
    link INTEGER NOT NULL,
    path BLOB NOT NULL,
    digest BLOB NOT NULL,
    PRIMARY KEY (link, path, digest)
) WITHOUT ROWID;
CREATE INDEX input_units_by_digest ON input_units (digest);

-- One module's imports, and the state of its index files.
CREATE TABLE decisions (
    link INTEGER NOT NULL,
    module INTEGER NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (link, module)
);

-- What the latest `ld` call ran, and what it left.
CREATE TABLE builds (
    link INTEGER PRIMARY KEY,
    value BLOB NOT NULL
);

-- The parts of one backend's cache key in that call.
CREATE TABLE key_parts (
    link INTEGER NOT NULL,
    -- The module's identity, which is also the suffix of its promoted locals.
    module INTEGER NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (link, module)
);
