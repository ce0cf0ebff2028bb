-- Rules that hold without being bound, as JSON.
ALTER TABLE teams ADD COLUMN default_egress TEXT NOT NULL DEFAULT '{}';
ALTER TABLE installation ADD COLUMN egress_ceiling TEXT NOT NULL DEFAULT '{}';

-- The requests that used or were refused a secret. They outlive their sandboxes.
CREATE TABLE secret_events (
    secret_id TEXT NOT NULL REFERENCES secrets (id) ON DELETE CASCADE,
    id        BIGINT NOT NULL,
    body      TEXT NOT NULL,
    PRIMARY KEY (secret_id, id)
);

-- The deny rules of deleted policies, which hold for what is still bound to them.
CREATE TABLE deleted_policies (
    id   TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    deny TEXT NOT NULL
);
