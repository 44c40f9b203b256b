-- The columns are explained in the PostgreSQL migration of the same name.
ALTER TABLE pulls ADD COLUMN memory TEXT;
ALTER TABLE pulls ADD COLUMN memory_version BIGINT NOT NULL DEFAULT 0;
ALTER TABLE pulls ADD COLUMN reference TEXT;
ALTER TABLE pulls ADD COLUMN head TEXT;
ALTER TABLE pulls ADD COLUMN paused BIGINT NOT NULL DEFAULT 0;
ALTER TABLE pulls ADD COLUMN synced_at BIGINT;

CREATE INDEX pulls_to_sync ON pulls (synced_at) WHERE synced_at IS NOT NULL;

ALTER TABLE runs ADD COLUMN asked TEXT;
