-- What Reticent remembers of a pull request. Only the job that holds its publish lane writes it.
ALTER TABLE pulls ADD COLUMN memory TEXT;
ALTER TABLE pulls ADD COLUMN memory_version BIGINT NOT NULL DEFAULT 0;
-- How to reach it on GitHub, and its head, as last seen.
ALTER TABLE pulls ADD COLUMN reference TEXT;
ALTER TABLE pulls ADD COLUMN head TEXT;
ALTER TABLE pulls ADD COLUMN paused BIGINT NOT NULL DEFAULT 0;
-- When its reactions were last read. NULL when it is closed or has no comments of ours.
ALTER TABLE pulls ADD COLUMN synced_at BIGINT;

CREATE INDEX pulls_to_sync ON pulls (synced_at) WHERE synced_at IS NOT NULL;

-- What a person asked for, if a person started the run.
ALTER TABLE runs ADD COLUMN asked TEXT;
