CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    -- The digest of the RunSpec document.
    spec TEXT NOT NULL,
    -- The last Progress document, once the run has ended.
    ended TEXT
) STRICT;

CREATE TABLE attempts (
    run TEXT NOT NULL REFERENCES runs,
    round INTEGER NOT NULL,
    task INTEGER NOT NULL,
    arm INTEGER NOT NULL,
    number INTEGER NOT NULL,
    worker TEXT NOT NULL,
    -- A TrialResult document. Null while the attempt is leased.
    record TEXT,
    -- Its place among the run's results, from 1. Null unless it is its trial's result.
    position INTEGER,
    PRIMARY KEY (run, round, task, arm, number)
) STRICT;

CREATE UNIQUE INDEX results_in_order ON attempts (run, position) WHERE position IS NOT NULL;

-- The scheduler never gives a trial two results. If it did, this would refuse the second.
CREATE UNIQUE INDEX one_result ON attempts (run, round, task, arm) WHERE position IS NOT NULL;
