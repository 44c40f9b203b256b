-- The columns are explained in the PostgreSQL migration of the same name.

CREATE TABLE deliveries (
    guid        TEXT PRIMARY KEY,
    received_at BIGINT NOT NULL
);

CREATE TABLE pulls (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    repo_id    BIGINT NOT NULL,
    number     BIGINT NOT NULL,
    generation BIGINT NOT NULL DEFAULT 0,
    UNIQUE (repo_id, number)
);

CREATE TABLE runs (
    id               INTEGER PRIMARY KEY AUTOINCREMENT,
    uid              TEXT NOT NULL UNIQUE,
    pull_id          BIGINT REFERENCES pulls (id) ON DELETE CASCADE,
    generation       BIGINT NOT NULL,
    state            TEXT NOT NULL DEFAULT 'running',
    target           TEXT,
    brief            TEXT,
    report           TEXT,
    halt             TEXT,
    max_tokens       BIGINT,
    tokens           BIGINT NOT NULL DEFAULT 0,
    answered_passes  BIGINT NOT NULL DEFAULT 0,
    failed_passes    BIGINT NOT NULL DEFAULT 0,
    unusable_replies BIGINT NOT NULL DEFAULT 0,
    created_at       BIGINT NOT NULL,
    ended_at         BIGINT,
    UNIQUE (pull_id, generation)
);

CREATE TABLE jobs (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id      BIGINT REFERENCES runs (id) ON DELETE CASCADE,
    key         TEXT NOT NULL,
    task        TEXT NOT NULL,
    role        TEXT NOT NULL,
    lane        TEXT,
    priority    BIGINT NOT NULL,
    state       TEXT NOT NULL DEFAULT 'ready',
    claims      BIGINT NOT NULL DEFAULT 0,
    failures    BIGINT NOT NULL DEFAULT 0,
    not_before  BIGINT NOT NULL,
    sent_at     BIGINT NOT NULL DEFAULT 0,
    lease_until BIGINT,
    progress    TEXT NOT NULL,
    output      TEXT,
    last_error  TEXT,
    created_at  BIGINT NOT NULL,
    ended_at    BIGINT,
    UNIQUE (run_id, key)
);

CREATE INDEX jobs_ready ON jobs (role, priority DESC, id) WHERE state = 'ready';
CREATE INDEX jobs_unsent ON jobs (sent_at) WHERE state = 'ready';
CREATE INDEX jobs_leased ON jobs (lease_until) WHERE state = 'running';
CREATE UNIQUE INDEX jobs_lane ON jobs (lane) WHERE state = 'running';

CREATE TABLE calls (
    id                 INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id             BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    job_key            TEXT NOT NULL,
    model              TEXT NOT NULL,
    input_tokens       BIGINT NOT NULL,
    cache_read_tokens  BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    output_tokens      BIGINT NOT NULL,
    nanodollars        BIGINT,
    created_at         BIGINT NOT NULL
);

CREATE INDEX calls_of_run ON calls (run_id);

CREATE TABLE transcripts (
    job_id  BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    claim   BIGINT NOT NULL,
    entries TEXT NOT NULL,
    PRIMARY KEY (job_id, claim)
);
