-- Times are microseconds since 1970. A body is JSON: the parts of a record that
-- no query looks into.

CREATE TABLE installation (
    id         TEXT PRIMARY KEY,
    ca_cert    TEXT NOT NULL,
    ca_key     TEXT NOT NULL, -- sealed, in base64
    created_at BIGINT NOT NULL
);

CREATE TABLE hosts (
    id         TEXT PRIMARY KEY,
    created_at BIGINT NOT NULL
);

CREATE TABLE teams (
    id   TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);

INSERT INTO teams (id, name) VALUES
    ('00000000-0000-4000-8000-000000000001', 'builtin'),
    ('00000000-0000-4000-8000-000000000002', 'default');

-- A person or a service.
CREATE TABLE principals (
    id      TEXT PRIMARY KEY,
    team_id TEXT NOT NULL REFERENCES teams (id),
    name    TEXT NOT NULL,
    UNIQUE (team_id, name)
);

CREATE TABLE api_keys (
    id           TEXT PRIMARY KEY,
    principal_id TEXT NOT NULL REFERENCES principals (id),
    sha256       TEXT NOT NULL UNIQUE,
    created_at   BIGINT NOT NULL
);

CREATE TABLE idempotency_keys (
    team_id    TEXT NOT NULL REFERENCES teams (id),
    name       TEXT NOT NULL,
    digest     TEXT NOT NULL,
    object_id  TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (team_id, name)
);

CREATE INDEX idempotency_keys_by_age ON idempotency_keys (created_at);

CREATE TABLE secrets (
    id         TEXT PRIMARY KEY,
    team_id    TEXT NOT NULL REFERENCES teams (id),
    name       TEXT NOT NULL,
    body       TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (team_id, name)
);

CREATE TABLE egress_policies (
    id         TEXT PRIMARY KEY,
    team_id    TEXT NOT NULL REFERENCES teams (id),
    name       TEXT NOT NULL,
    body       TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (team_id, name)
);

CREATE TABLE templates (
    id         TEXT PRIMARY KEY,
    team_id    TEXT NOT NULL REFERENCES teams (id),
    name       TEXT NOT NULL,
    body       TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (team_id, name)
);

CREATE TABLE sandboxes (
    id          TEXT PRIMARY KEY,
    team_id     TEXT NOT NULL REFERENCES teams (id),
    name        TEXT NOT NULL,
    body        TEXT NOT NULL,
    created_at  BIGINT NOT NULL,
    updated_at  BIGINT NOT NULL,
    owner_id    TEXT NOT NULL REFERENCES principals (id),
    host_id     TEXT NOT NULL REFERENCES hosts (id),
    epoch       BIGINT NOT NULL, -- rises each time a VMM is started for it
    state       TEXT NOT NULL,
    template_id TEXT NOT NULL,   -- no reference: a sandbox outlives its template
    UNIQUE (team_id, name)
);

CREATE INDEX sandboxes_by_state ON sandboxes (host_id, state);

CREATE TABLE sandbox_metadata (
    sandbox_id TEXT NOT NULL REFERENCES sandboxes (id) ON DELETE CASCADE,
    name       TEXT NOT NULL,
    value      TEXT NOT NULL,
    PRIMARY KEY (sandbox_id, name)
);

-- The synthetic addresses that a sandbox's DNS has given out.
CREATE TABLE dns_names (
    sandbox_id TEXT NOT NULL REFERENCES sandboxes (id) ON DELETE CASCADE,
    address    TEXT NOT NULL,
    name       TEXT NOT NULL,
    PRIMARY KEY (sandbox_id, address)
);

CREATE TABLE network_events (
    sandbox_id TEXT NOT NULL REFERENCES sandboxes (id) ON DELETE CASCADE,
    id         BIGINT NOT NULL,
    body       TEXT NOT NULL,
    PRIMARY KEY (sandbox_id, id)
);
