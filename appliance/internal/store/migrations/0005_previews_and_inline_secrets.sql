CREATE TABLE previews (
    id            TEXT PRIMARY KEY,
    sandbox_id    TEXT NOT NULL REFERENCES sandboxes (id) ON DELETE CASCADE,
    port          BIGINT NOT NULL,
    principal_id  TEXT NOT NULL REFERENCES principals (id), -- who last declared it
    body          TEXT NOT NULL,
    token_version BIGINT NOT NULL,
    created_at    BIGINT NOT NULL,
    updated_at    BIGINT NOT NULL,
    UNIQUE (sandbox_id, port)
);

CREATE TABLE preview_tokens (
    id           TEXT PRIMARY KEY,
    preview_id   TEXT NOT NULL REFERENCES previews (id) ON DELETE CASCADE,
    principal_id TEXT NOT NULL REFERENCES principals (id),              -- who made it
    parent_id    TEXT REFERENCES sandbox_tokens (id) ON DELETE CASCADE, -- and with which token, if any
    sha256       TEXT NOT NULL UNIQUE,
    expires_at   BIGINT NOT NULL
);

CREATE INDEX preview_tokens_by_preview ON preview_tokens (preview_id);
CREATE INDEX preview_tokens_by_parent ON preview_tokens (parent_id);

-- The sandbox that an inline secret goes with, or empty.
ALTER TABLE secrets ADD COLUMN sandbox_id TEXT NOT NULL DEFAULT '';

CREATE INDEX secrets_by_sandbox ON secrets (sandbox_id);
CREATE INDEX sandboxes_by_template ON sandboxes (template_id);
