-- Hosts are never deleted, since records refer to them. One whose name has gone
-- to another has its ID for a name.
ALTER TABLE hosts ADD COLUMN name TEXT NOT NULL DEFAULT '';
UPDATE hosts SET name = id;
CREATE UNIQUE INDEX hosts_by_name ON hosts (name);
ALTER TABLE hosts ADD COLUMN body TEXT NOT NULL DEFAULT '{}';
ALTER TABLE hosts ADD COLUMN schema_known BIGINT NOT NULL DEFAULT 0; -- the newest that its release understands
ALTER TABLE hosts ADD COLUMN token BIGINT NOT NULL DEFAULT 0;        -- rises each time a process takes its lease
ALTER TABLE hosts ADD COLUMN seen_at BIGINT NOT NULL DEFAULT 0;      -- this and the next are by the database's clock
ALTER TABLE hosts ADD COLUMN lease_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE hosts ADD COLUMN draining BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE hosts ADD COLUMN removed BOOLEAN NOT NULL DEFAULT FALSE;

-- storage is 'host', 'bucket' or 'both'. rested_at is when it became 'both'.
ALTER TABLE sandboxes ADD COLUMN storage TEXT NOT NULL DEFAULT 'host';
ALTER TABLE sandboxes ADD COLUMN parcel_id TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN rested_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD COLUMN failover BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX sandboxes_by_storage ON sandboxes (host_id, storage, rested_at);

ALTER TABLE snapshots ADD COLUMN storage TEXT NOT NULL DEFAULT 'host';
ALTER TABLE snapshots ADD COLUMN parcel_id TEXT NOT NULL DEFAULT '';
ALTER TABLE snapshots ADD COLUMN rested_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX snapshots_by_storage ON snapshots (host_id, storage, rested_at);

-- Files on a host that their sandbox or snapshot has left behind, until that host has dealt with them.
CREATE TABLE strays (
    host_id   TEXT NOT NULL REFERENCES hosts (id),
    object_id TEXT NOT NULL,
    body      TEXT NOT NULL,
    PRIMARY KEY (host_id, object_id)
);
