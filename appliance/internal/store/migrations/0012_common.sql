-- What all of an installation's hosts must agree on.
CREATE TABLE common (
    name    TEXT PRIMARY KEY,
    version BIGINT NOT NULL,
    body    TEXT NOT NULL
);

-- The current master key in each host's key file, at its last start.
CREATE TABLE host_master_keys (
    host_id   TEXT PRIMARY KEY, -- no reference: a host is on record only once it has joined
    host_name TEXT NOT NULL,
    key_id    TEXT NOT NULL,
    noted_at  BIGINT NOT NULL
);
