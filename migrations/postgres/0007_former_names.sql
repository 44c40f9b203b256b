-- The names that a repository had before a rename or a transfer. What the operator's settings
-- forbid under those still holds, until `reticent unlock` deletes the rows.
CREATE TABLE former_names (
    repo_id BIGINT NOT NULL,
    name    TEXT NOT NULL,
    PRIMARY KEY (repo_id, name)
);
