-- Teams and principals are never removed, since the audit trail, usage and
-- owners refer to them. A deleted one has its ID for a name, so that its own is free.
ALTER TABLE teams ADD COLUMN body TEXT NOT NULL DEFAULT '{}';
ALTER TABLE teams ADD COLUMN created_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE teams ADD COLUMN updated_at BIGINT NOT NULL DEFAULT 0;
UPDATE teams SET created_at = COALESCE((SELECT MIN(applied_at) FROM migrations), 0), updated_at = COALESCE((SELECT MIN(applied_at) FROM migrations), 0);

ALTER TABLE principals ADD COLUMN body TEXT NOT NULL DEFAULT '{"kind":"service"}';
ALTER TABLE principals ADD COLUMN created_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE principals ADD COLUMN updated_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE principals ADD COLUMN disabled BOOLEAN NOT NULL DEFAULT FALSE; -- also once deleted
UPDATE principals SET created_at = (SELECT created_at FROM teams WHERE id = team_id), updated_at = (SELECT created_at FROM teams WHERE id = team_id);

CREATE TABLE keys (
    id           TEXT PRIMARY KEY,
    team_id      TEXT NOT NULL REFERENCES teams (id),
    name         TEXT NOT NULL,
    body         TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    updated_at   BIGINT NOT NULL,
    principal_id TEXT NOT NULL REFERENCES principals (id),
    UNIQUE (team_id, name)
);

CREATE INDEX keys_by_principal ON keys (principal_id);

-- Every key that there has been. A revoked one stays, so that it is never taken again.
CREATE TABLE key_digests (
    sha256  TEXT PRIMARY KEY,
    team_id TEXT NOT NULL REFERENCES teams (id),
    key_id  TEXT NOT NULL
);

CREATE TABLE oidc_trusts (
    id           TEXT PRIMARY KEY,
    team_id      TEXT NOT NULL REFERENCES teams (id),
    name         TEXT NOT NULL,
    body         TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    updated_at   BIGINT NOT NULL,
    principal_id TEXT NOT NULL REFERENCES principals (id),
    UNIQUE (team_id, name)
);

-- What each key and each trust gives, under its ID. Sessions and tokens draw on one.
CREATE TABLE authorities (
    id           TEXT PRIMARY KEY,
    key_id       TEXT UNIQUE REFERENCES keys (id) ON DELETE CASCADE,
    trust_id     TEXT UNIQUE REFERENCES oidc_trusts (id) ON DELETE CASCADE,
    principal_id TEXT NOT NULL REFERENCES principals (id),
    role         TEXT NOT NULL,
    expires_at   BIGINT NOT NULL
);

CREATE INDEX authorities_by_principal ON authorities (principal_id);

CREATE TABLE sessions (
    id           TEXT PRIMARY KEY,
    authority_id TEXT NOT NULL REFERENCES authorities (id) ON DELETE CASCADE,
    sha256       TEXT NOT NULL UNIQUE,
    expires_at   BIGINT NOT NULL
);

CREATE INDEX sessions_by_authority ON sessions (authority_id);

-- Until now there was one key, the operator's.
INSERT INTO keys SELECT k.id, p.team_id, 'first',
    '{"principal":"' || p.name || '","principal_name":"' || p.name || '","role":"operator","first":true,"sha256":"' || k.sha256 || '"}',
    k.created_at, k.created_at, p.id FROM api_keys k JOIN principals p ON p.id = k.principal_id;
INSERT INTO key_digests SELECT k.sha256, p.team_id, k.id FROM api_keys k JOIN principals p ON p.id = k.principal_id;
INSERT INTO authorities SELECT id, id, NULL, principal_id, 'operator', 9223372036854775807 FROM api_keys;
DROP TABLE api_keys;

ALTER TABLE sandbox_tokens ADD COLUMN authority_id TEXT REFERENCES authorities (id) ON DELETE CASCADE;
ALTER TABLE preview_tokens ADD COLUMN authority_id TEXT REFERENCES authorities (id) ON DELETE CASCADE;
UPDATE sandbox_tokens SET authority_id = (SELECT id FROM authorities);
UPDATE preview_tokens SET authority_id = (SELECT id FROM authorities);
CREATE INDEX sandbox_tokens_by_authority ON sandbox_tokens (authority_id);
CREATE INDEX preview_tokens_by_authority ON preview_tokens (authority_id);

-- A principal's name never changes, so an object can keep its owner's.
ALTER TABLE secrets ADD COLUMN owner_id TEXT NOT NULL DEFAULT '';
ALTER TABLE secrets ADD COLUMN owner_name TEXT NOT NULL DEFAULT 'operator';
ALTER TABLE sandboxes ADD COLUMN owner_name TEXT NOT NULL DEFAULT 'operator';
ALTER TABLE snapshots ADD COLUMN owner_name TEXT NOT NULL DEFAULT 'operator';
UPDATE secrets SET owner_id = (SELECT id FROM principals);

CREATE INDEX sandboxes_by_owner ON sandboxes (owner_id);
CREATE INDEX snapshots_by_owner ON snapshots (owner_id);
CREATE INDEX secrets_by_owner ON secrets (owner_id);

CREATE TABLE grants (
    id           TEXT PRIMARY KEY,
    team_id      TEXT NOT NULL REFERENCES teams (id),
    name         TEXT NOT NULL, -- the IDs of its principal and its object
    body         TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    updated_at   BIGINT NOT NULL,
    principal_id TEXT NOT NULL REFERENCES principals (id),
    object_id    TEXT NOT NULL, -- the one of the next three that is not NULL
    sandbox_id   TEXT REFERENCES sandboxes (id) ON DELETE CASCADE,
    snapshot_id  TEXT REFERENCES snapshots (id) ON DELETE CASCADE,
    secret_id    TEXT REFERENCES secrets (id) ON DELETE CASCADE,
    UNIQUE (team_id, name)
);

CREATE INDEX grants_by_principal ON grants (principal_id, object_id);
CREATE INDEX grants_by_sandbox ON grants (sandbox_id);
CREATE INDEX grants_by_snapshot ON grants (snapshot_id);
CREATE INDEX grants_by_secret ON grants (secret_id);

-- Copies of whether a template is automatic, and of the one sandbox that it is for.
ALTER TABLE templates ADD COLUMN automatic BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE templates SET automatic = TRUE WHERE body LIKE '%,"automatic":true%';
ALTER TABLE templates ADD COLUMN sandbox_id TEXT NOT NULL DEFAULT '';
UPDATE templates SET sandbox_id = COALESCE((SELECT s.id FROM sandboxes s WHERE templates.body LIKE '%"sandbox_id":"' || s.id || '"%'), '');

-- Copies of a sandbox's size, for quotas to add up. Each write of it sets them.
ALTER TABLE sandboxes ADD COLUMN vcpu BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD COLUMN memory_mib BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD COLUMN disk_mib BIGINT NOT NULL DEFAULT 0;

-- It has all that they add up, so that no body is read while writers wait.
CREATE INDEX sandboxes_by_size ON sandboxes (team_id, state, vcpu, memory_mib, disk_mib);

-- What each owner's sandboxes used on each day, in UTC. It outlives them.
CREATE TABLE usage_days (
    day          TEXT NOT NULL,
    team_id      TEXT NOT NULL REFERENCES teams (id),
    owner_id     TEXT NOT NULL REFERENCES principals (id),
    owner_name   TEXT NOT NULL,
    run_seconds  DOUBLE PRECISION NOT NULL,
    vcpu_seconds DOUBLE PRECISION NOT NULL,
    gib_seconds  DOUBLE PRECISION NOT NULL,
    cost         DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (day, team_id, owner_id)
);
