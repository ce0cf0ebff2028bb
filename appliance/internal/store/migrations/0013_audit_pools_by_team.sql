-- ingle: no older hosts
-- Each team has its own part of a pool's sum, so that no row is written by every host.
DROP TABLE audit_pools;

CREATE TABLE audit_pools (
    pool    TEXT NOT NULL,
    team_id TEXT NOT NULL REFERENCES teams (id),
    bytes   BIGINT NOT NULL,
    PRIMARY KEY (pool, team_id)
);

INSERT INTO audit_pools SELECT pool, team_id, SUM(bytes) FROM audit_shares GROUP BY pool, team_id;
