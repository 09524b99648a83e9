-- Format 3 of the state file adds what an operator has taught and set to format 2.

-- 0: the learner added it. 1: a person taught it. 2: a person said that it is not of this class.
ALTER TABLE sightings ADD COLUMN role INTEGER NOT NULL DEFAULT 0;

-- Earlier formats did not say which exemplars were taught. Those from photos have no camera.
UPDATE sightings SET role = 1
WHERE camera = '' AND class_id IN (SELECT class_id FROM classes WHERE taught);

ALTER TABLE classes ADD COLUMN ignored INTEGER NOT NULL DEFAULT 0;

-- A JSON array of the known classes' names. If it is empty, the profile's are used.
ALTER TABLE state ADD COLUMN class_list TEXT NOT NULL DEFAULT '[]';

CREATE TABLE history (  -- The actions that can be undone
    id   INTEGER PRIMARY KEY,  -- Rises with time
    step TEXT NOT NULL         -- JSON, as storage/history_table.py defines it
);
