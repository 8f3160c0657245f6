-- How many of the reused objects had their lines or checksums patched.
ALTER TABLE builds ADD COLUMN patched INTEGER NOT NULL DEFAULT 0;

-- These described keys on whole modules. No key on contents can be compared with them.
DELETE FROM key_parts;
