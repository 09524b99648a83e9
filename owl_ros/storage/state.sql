-- Format 1 of the state file. Stamps are nanoseconds, from image headers.

CREATE TABLE state (  -- One row
    uuid        TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    space       TEXT NOT NULL,     -- A description of the embedding space, for messages
    width       INTEGER NOT NULL,  -- The dimensions of an embedding
    version     INTEGER NOT NULL,  -- The newest model's version
    sequence    INTEGER NOT NULL,  -- The newest event's sequence number
    paused      INTEGER NOT NULL,  -- 1 if an operator has stopped the learning
    -- The last process to open the file. `owl classes` takes its defaults from these.
    profile     TEXT NOT NULL,     -- The profile's folder
    namespace   TEXT NOT NULL      -- The manager node's, or empty if it was not a node
);

CREATE TABLE classes (  -- The highest id is never deleted, so none is given out twice.
    class_id       INTEGER PRIMARY KEY,
    name           TEXT NOT NULL,
    status         INTEGER NOT NULL,  -- As in owl_ros/ClassInfo
    merged_into    INTEGER NOT NULL,  -- A class_id, or -1
    suggested_name TEXT NOT NULL,
    named          INTEGER NOT NULL,  -- 1 if an operator gave it its name
    taught         INTEGER NOT NULL,  -- 1 if an operator taught it, or merged a class into it
    born           INTEGER NOT NULL,  -- The first model version that had it
    sightings      INTEGER NOT NULL,  -- How many have been counted for it
    first_seen     INTEGER NOT NULL,
    last_seen      INTEGER NOT NULL,
    robot          TEXT NOT NULL
);

CREATE TABLE sightings (  -- The exemplars of each class, and the residual memory
    id        INTEGER PRIMARY KEY,  -- Rises with time within one class_id
    class_id  INTEGER NOT NULL,     -- -1 for a residual
    embedding BLOB NOT NULL,        -- Little-endian float32
    stamp     INTEGER NOT NULL,
    track_id  INTEGER NOT NULL,     -- 0 for an independent sighting
    robot     TEXT NOT NULL,
    camera    TEXT NOT NULL,
    thumbnail BLOB NOT NULL         -- A JPEG, or empty
);

CREATE TABLE frames (  -- Whole pictures, with `keep_frames`. Both arrays have a row for each box.
    id         INTEGER PRIMARY KEY,  -- Rises with time
    jpeg       BLOB NOT NULL,
    boxes      BLOB NOT NULL,        -- Little-endian float32: x, y, width, height, in fractions of the frame
    embeddings BLOB NOT NULL         -- Little-endian float32
);
