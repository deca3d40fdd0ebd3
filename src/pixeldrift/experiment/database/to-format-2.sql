-- From format 1, which had no practice. Every row stays as it is.

ALTER TABLE study ADD COLUMN defaults TEXT NOT NULL DEFAULT '{}';
UPDATE study SET defaults = '{"practice": {"examples": false, "most_trials": 0}}';

ALTER TABLE participants ADD COLUMN claimed REAL;
UPDATE participants SET claimed = consented;

DROP INDEX answered_once;
CREATE UNIQUE INDEX answered_once ON trials (participant, trial) WHERE response IS NOT NULL AND trial > 0;
