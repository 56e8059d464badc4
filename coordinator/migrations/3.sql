-- Where each blob of evidence is, once it is in a pack.
CREATE TABLE packed (
    digest TEXT PRIMARY KEY,
    pack INTEGER NOT NULL,
    -- The compressed bytes of the pack that hold it.
    frame_start INTEGER NOT NULL,
    frame_size INTEGER NOT NULL,
    -- Its place in what those decompress to.
    start INTEGER NOT NULL,
    size INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- An Evidence document that arrived while its run was set aside.
ALTER TABLE attempts ADD COLUMN parked TEXT;
