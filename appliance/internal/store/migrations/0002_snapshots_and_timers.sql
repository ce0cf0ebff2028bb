CREATE TABLE snapshots (
    id         TEXT PRIMARY KEY,
    team_id    TEXT NOT NULL REFERENCES teams (id),
    name       TEXT NOT NULL,
    body       TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    owner_id   TEXT NOT NULL REFERENCES principals (id),
    host_id    TEXT NOT NULL REFERENCES hosts (id),
    sandbox_id TEXT NOT NULL, -- no reference: a snapshot outlives its sandbox
    UNIQUE (team_id, name)
);

CREATE INDEX snapshots_by_sandbox ON snapshots (sandbox_id);

-- When a sandbox's timers next need looking at, or 0 for never.
ALTER TABLE sandboxes ADD COLUMN due_at BIGINT NOT NULL DEFAULT 0;

CREATE INDEX sandboxes_by_due ON sandboxes (host_id, due_at);
