-- A run's passes were jobs of their own. Now a lens job runs those of one chunk.

-- A review that is under way starts again from its plan, with a fresh deadline. What it has spent stays on its bill.
DELETE FROM jobs WHERE key <> 'plan' AND run_id IN (SELECT id FROM runs WHERE state = 'running' AND stage = 'reviewing');
UPDATE jobs SET state = 'ready', output = NULL, ended_at = NULL, sent_at = 0,
    not_before = (SELECT runs.not_before FROM runs WHERE runs.id = jobs.run_id)
WHERE state = 'done' AND run_id IN (SELECT id FROM runs WHERE state = 'running' AND stage = 'reviewing');
UPDATE runs SET brief = NULL, halt = NULL, answered_passes = 0, failed_passes = 0, unusable_replies = 0,
    admitted_at = CAST(EXTRACT(EPOCH FROM now()) * 1000 AS BIGINT)
WHERE state = 'running' AND stage = 'reviewing';

ALTER TABLE runs ADD COLUMN lens_jobs BIGINT NOT NULL DEFAULT 0;

CREATE TABLE passes (
    run_id     BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    key        TEXT NOT NULL,
    pass       TEXT NOT NULL,
    state      TEXT NOT NULL,
    -- NULL until it has ended.
    output     TEXT,
    attempts   BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    -- Of its last attempt.
    started_at BIGINT,
    ended_at   BIGINT,
    PRIMARY KEY (run_id, key)
);

INSERT INTO passes
SELECT run_id, key, task, state, output, claims, created_at, started_at, ended_at FROM jobs
WHERE run_id IS NOT NULL AND role = 'worker' AND key <> 'plan';

CREATE TABLE transcripts_by_pass (
    job_id  BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    pass    TEXT NOT NULL,
    claim   BIGINT NOT NULL,
    entries TEXT NOT NULL,
    PRIMARY KEY (job_id, pass, claim)
);

INSERT INTO transcripts_by_pass
SELECT COALESCE(planner.id, jobs.id), jobs.key, claim, entries
FROM transcripts JOIN jobs ON jobs.id = job_id
LEFT JOIN jobs AS planner ON planner.run_id = jobs.run_id AND planner.key = 'plan';
DROP TABLE transcripts;
ALTER TABLE transcripts_by_pass RENAME TO transcripts;

-- The runs that say anything about a finding.
CREATE TABLE mentions (
    finding TEXT NOT NULL,
    run_id  BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    PRIMARY KEY (finding, run_id)
);

CREATE INDEX mentions_of_run ON mentions (run_id);

INSERT INTO mentions
SELECT found[1], run_id FROM jobs, regexp_matches(output, '"id":"([0-9a-f]+)"', 'g') AS found WHERE run_id IS NOT NULL
UNION SELECT found[1], id FROM runs, regexp_matches(report, '"id":"([0-9a-f]+)"', 'g') AS found;

-- A pass that was given up stays among the dead jobs, so that it can be retried.
DELETE FROM jobs WHERE run_id IS NOT NULL AND role = 'worker' AND key <> 'plan' AND state <> 'failed';
UPDATE jobs SET task = '{"task":"conclude"}' WHERE key = 'merge';
UPDATE jobs SET task = '{"task":"lens","chunk":0}' WHERE key = 'recheck';
UPDATE jobs SET task = REPLACE(task, '"task":"refute"', '"task":"lens"') WHERE key LIKE 'refute-%';
ALTER TABLE jobs DROP COLUMN progress;

-- A whole set of prompts. A run that names none has its own in its brief.
CREATE TABLE prompts (
    hash  TEXT PRIMARY KEY,
    texts TEXT NOT NULL
);

ALTER TABLE runs ADD COLUMN prompts TEXT REFERENCES prompts (hash);
CREATE INDEX runs_by_prompts ON runs (prompts);
