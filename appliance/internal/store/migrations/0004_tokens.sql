-- Keys that are limited to one sandbox.
CREATE TABLE sandbox_tokens (
    id           TEXT PRIMARY KEY,
    sandbox_id   TEXT NOT NULL REFERENCES sandboxes (id) ON DELETE CASCADE,
    principal_id TEXT NOT NULL REFERENCES principals (id), -- who made it
    sha256       TEXT NOT NULL UNIQUE,
    expires_at   BIGINT NOT NULL
);

CREATE INDEX sandbox_tokens_by_sandbox ON sandbox_tokens (sandbox_id);
