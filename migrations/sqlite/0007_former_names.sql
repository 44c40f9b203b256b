-- The columns are explained in the PostgreSQL migration of the same name.
CREATE TABLE former_names (
    repo_id BIGINT NOT NULL,
    name    TEXT NOT NULL,
    PRIMARY KEY (repo_id, name)
);
