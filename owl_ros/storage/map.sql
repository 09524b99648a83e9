-- Format 2 of the state file adds the object map to format 1. Arrays are little-endian, and
-- lengths are metres.

CREATE TABLE map (  -- One row, from the first map on
    map_frame      TEXT NOT NULL,     -- These two name the map that is published
    map_id         TEXT NOT NULL,
    last_object_id INTEGER NOT NULL,  -- So that no id is given out twice
    sequence       INTEGER NOT NULL   -- The newest object event's sequence number
);

CREATE TABLE objects (
    object_id         INTEGER PRIMARY KEY,
    map_frame         TEXT NOT NULL,
    map_id            TEXT NOT NULL,
    is_gone           INTEGER NOT NULL,
    known_id          INTEGER NOT NULL,  -- A class_id, or -1
    known_votes       INTEGER NOT NULL,  -- If above 0, that class is the object's
    discovered_id     INTEGER NOT NULL,  -- Otherwise this one is. A class_id, or -1
    confidence        REAL NOT NULL,
    first_seen        INTEGER NOT NULL,
    placed_at         INTEGER NOT NULL,  -- When it was first seen at its present place
    last_seen         INTEGER NOT NULL,
    sightings         INTEGER NOT NULL,
    views             INTEGER NOT NULL,  -- The sightings that are averaged in the arrays
    suggested_name    TEXT NOT NULL,
    word_cosine       REAL NOT NULL,     -- Between that name and picture_embedding
    described_quality REAL NOT NULL,     -- That of the picture that those are of, or 0
    picture_quality   REAL NOT NULL,
    picture           BLOB NOT NULL,     -- A JPEG, or empty
    centre            BLOB NOT NULL,     -- 3 float64
    extent            BLOB NOT NULL,     -- 3 float64
    seen_from         BLOB NOT NULL,     -- 3 float64
    surface           BLOB NOT NULL,     -- float32: x, y and z of some points, from the centre
    embedding         BLOB NOT NULL,     -- float32
    picture_embedding BLOB NOT NULL      -- float32 from the profile's namer, or empty
);
