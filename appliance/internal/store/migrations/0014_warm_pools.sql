-- A copy of a template's warm_pool, so that a host finds the few that have one.
ALTER TABLE templates ADD COLUMN warm_pool BIGINT NOT NULL DEFAULT 0;
CREATE INDEX templates_by_warm_pool ON templates (warm_pool) WHERE warm_pool > 0;
