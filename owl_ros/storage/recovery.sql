-- Format 4 of the state file adds what a restarted manager, or an editor of the file, must know.
-- A backup's uuid is empty. It gets a new one when it is taken into use.

-- The setting with which an agent last opened the file, or 0. An import must fit it.
ALTER TABLE state ADD COLUMN max_classes INTEGER NOT NULL DEFAULT 0;

-- A JSON object. For each run of a classifier, the number of its last frame that is in this file.
ALTER TABLE state ADD COLUMN receipts TEXT NOT NULL DEFAULT '{}';

-- Drawn at random by each save, so that the agent notices another file in this one's place.
ALTER TABLE state ADD COLUMN save_id INTEGER NOT NULL DEFAULT 0;
