-- What each host's running guests depend on: a secret, a policy, a team, or '*'
-- for the ceiling. Only a fleet has rows here and in spools.
CREATE TABLE watches (
    host_id   TEXT NOT NULL REFERENCES hosts (id),
    subject   TEXT NOT NULL,
    announced BIGINT NOT NULL DEFAULT 0, -- how many changes the host has been told of
    applied   BIGINT NOT NULL DEFAULT 0, -- and has put in force
    stamp     TEXT NOT NULL,             -- a digest of the state that it has in force
    PRIMARY KEY (host_id, subject)
);

CREATE INDEX watches_by_subject ON watches (subject);

-- The last batch of entries that each host has written, so that it can try one again.
CREATE TABLE spools (
    host_id  TEXT PRIMARY KEY REFERENCES hosts (id),
    batch_id TEXT NOT NULL
);
