-- What a restart needs, beyond the spec and the attempts.

-- When the run was submitted and when it ended, in milliseconds since 1970.
ALTER TABLE runs ADD COLUMN submitted_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN ended_ms INTEGER NOT NULL DEFAULT 0;
-- Whether it is a check whose results nobody will ask for again.
ALTER TABLE runs ADD COLUMN is_check INTEGER NOT NULL DEFAULT 0;
-- A Standing document: why it is stopping, a changed cap, and its platform.
ALTER TABLE runs ADD COLUMN standing TEXT NOT NULL DEFAULT '{}';
-- How often its results were renumbered.
ALTER TABLE runs ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;

-- The hash of the worker's secret.
ALTER TABLE attempts ADD COLUMN worker_key TEXT NOT NULL DEFAULT '';
-- Billionths of a dollar.
ALTER TABLE attempts ADD COLUMN spent INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN granted INTEGER NOT NULL DEFAULT 0;
-- Whether its worker fell silent, and never said what it had spent.
ALTER TABLE attempts ADD COLUMN is_lost INTEGER NOT NULL DEFAULT 0;
-- Whether it was its trial's result, a fault, until the run was resumed.
ALTER TABLE attempts ADD COLUMN is_taken_back INTEGER NOT NULL DEFAULT 0;

-- Within one run, this index is in the order of the leases.
CREATE INDEX attempts_as_leased ON attempts (run);
