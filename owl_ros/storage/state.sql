-- Format 1 of the state file. Stamps are nanoseconds, from image headers.

CREATE TABLE state (  -- One row
    uuid        TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    space       TEXT NOT NULL,     -- The fingerprint in words
    width       INTEGER NOT NULL,  -- Of an embedding
    version     INTEGER NOT NULL,  -- Of the newest model
    sequence    INTEGER NOT NULL,  -- Of the newest event
    paused      INTEGER NOT NULL,  -- An operator has stopped the learning
    -- Who opened it last, so that `owl classes` needs to be told neither:
    profile     TEXT NOT NULL,     -- A folder
    namespace   TEXT NOT NULL      -- Empty if that was not a manager node
);

CREATE TABLE classes (  -- The highest id is never deleted, so none is given out twice.
    class_id       INTEGER PRIMARY KEY,
    name           TEXT NOT NULL,
    status         INTEGER NOT NULL,  -- As in owl_ros/ClassInfo
    merged_into    INTEGER NOT NULL,
    suggested_name TEXT NOT NULL,
    named          INTEGER NOT NULL,
    taught         INTEGER NOT NULL,
    born           INTEGER NOT NULL,  -- The first model version that had it
    sightings      INTEGER NOT NULL,
    first_seen     INTEGER NOT NULL,
    last_seen      INTEGER NOT NULL,
    robot          TEXT NOT NULL
);

CREATE TABLE sightings (  -- The exemplars of each class, and the residual memory
    id        INTEGER PRIMARY KEY,  -- Rises with time within one class_id
    class_id  INTEGER NOT NULL,     -- -1 for a residual
    embedding BLOB NOT NULL,        -- Little-endian float32
    stamp     INTEGER NOT NULL,
    track_id  INTEGER NOT NULL,
    robot     TEXT NOT NULL,
    camera    TEXT NOT NULL,
    thumbnail BLOB NOT NULL         -- A JPEG, or empty
);

CREATE TABLE frames (  -- Whole pictures, with `keep_frames`. A row for each box in both arrays.
    id         INTEGER PRIMARY KEY,  -- Rises with time
    jpeg       BLOB NOT NULL,
    boxes      BLOB NOT NULL,        -- Little-endian float32: x, y, width, height, as shares
    embeddings BLOB NOT NULL         -- Little-endian float32
);
