-- The index of the bucket. It saves uploads and keeps collection from what they
-- use; a parcel can be fetched without it. Times are by the database's clock.
CREATE TABLE parcels (
    id           TEXT PRIMARY KEY,
    team_id      TEXT NOT NULL,
    uploading    BOOLEAN NOT NULL,
    started_at   BIGINT NOT NULL,
    claimed_at   BIGINT NOT NULL,
    pinned_until BIGINT NOT NULL
);
CREATE INDEX parcels_by_team ON parcels (team_id, uploading);

-- A chunk's object is named after its address and the parcel that sent it.
CREATE TABLE chunks (
    team_id    TEXT NOT NULL,
    address    TEXT NOT NULL,
    sender_id  TEXT NOT NULL,
    bytes      BIGINT NOT NULL,
    claimed_at BIGINT NOT NULL,
    PRIMARY KEY (team_id, address)
);

CREATE TABLE damaged_chunks (
    team_id   TEXT NOT NULL,
    address   TEXT NOT NULL,
    sender_id TEXT NOT NULL,
    found_at  BIGINT NOT NULL,
    PRIMARY KEY (team_id, address, sender_id)
);

-- When the last collection began. There is at most one row, whose id is 1.
CREATE TABLE collections (
    id         BIGINT PRIMARY KEY,
    started_at BIGINT NOT NULL
);
