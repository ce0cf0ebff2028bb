-- The ID of the newest entry of the team's audit trail.
ALTER TABLE teams ADD COLUMN last_audit_id BIGINT NOT NULL DEFAULT 0;

-- No reference to sandboxes: entries outlive them. sandbox_id may be empty.
CREATE TABLE audit_events (
    team_id    TEXT NOT NULL REFERENCES teams (id),
    id         BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    sandbox_id TEXT NOT NULL,
    kind       TEXT NOT NULL,
    actor      TEXT NOT NULL,
    pool       TEXT NOT NULL,
    share      TEXT NOT NULL,
    bytes      BIGINT NOT NULL,
    body       TEXT NOT NULL,
    PRIMARY KEY (team_id, id)
);

CREATE INDEX audit_events_by_sandbox ON audit_events (team_id, sandbox_id, id);
CREATE INDEX audit_events_by_share ON audit_events (sandbox_id, pool, share, created_at);
CREATE INDEX audit_events_by_age ON audit_events (pool, created_at);

-- The sums of audit_events.bytes. A share with no entry has no row.
CREATE TABLE audit_pools (
    pool  TEXT PRIMARY KEY,
    bytes BIGINT NOT NULL
);

CREATE TABLE audit_shares (
    team_id      TEXT NOT NULL REFERENCES teams (id),
    sandbox_id   TEXT NOT NULL,
    pool         TEXT NOT NULL,
    share        TEXT NOT NULL,
    bytes        BIGINT NOT NULL,
    sandbox_name TEXT NOT NULL,   -- in its newest entry
    last_id      BIGINT NOT NULL, -- of that entry
    PRIMARY KEY (team_id, sandbox_id, pool, share)
);

CREATE INDEX audit_shares_by_size ON audit_shares (pool, bytes);
CREATE INDEX audit_shares_by_name ON audit_shares (team_id, sandbox_name, last_id);

-- How many batches of each guest's journal are in the trail.
CREATE TABLE audit_receipts (
    sandbox_id TEXT PRIMARY KEY REFERENCES sandboxes (id) ON DELETE CASCADE,
    batches    BIGINT NOT NULL
);
