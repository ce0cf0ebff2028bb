-- A copy of the host that is to run a template's latest build, until that ends.
ALTER TABLE templates ADD COLUMN builder_id TEXT NOT NULL DEFAULT '';
CREATE INDEX templates_by_builder ON templates (builder_id) WHERE builder_id <> '';

-- The files of builds, and archives, in an installation with a bucket. They refer
-- to no template or team, since a sweep removes them after those have gone.
CREATE TABLE template_files (
    name        TEXT PRIMARY KEY,
    team_id     TEXT NOT NULL,
    template_id TEXT NOT NULL, -- this and the next are empty for an archive
    build_id    TEXT NOT NULL,
    size        BIGINT NOT NULL,
    sha256      TEXT NOT NULL,
    used_at     BIGINT NOT NULL,
    parcel_id   TEXT NOT NULL DEFAULT '',
    uploaded_at BIGINT NOT NULL DEFAULT 0,
    sent_bytes  BIGINT NOT NULL DEFAULT 0,
    uploaded    BOOLEAN NOT NULL DEFAULT FALSE -- false beside a parcel that was found damaged
);
CREATE INDEX template_files_by_template ON template_files (template_id, used_at);
CREATE INDEX template_files_to_upload ON template_files (name) WHERE NOT uploaded;

-- Which hosts have each of them.
CREATE TABLE template_copies (
    name    TEXT NOT NULL REFERENCES template_files (name) ON DELETE CASCADE,
    host_id TEXT NOT NULL REFERENCES hosts (id),
    fetched BOOLEAN NOT NULL, -- from the bucket or another host, and so not kept for good
    PRIMARY KEY (name, host_id)
);
CREATE INDEX template_copies_by_host ON template_copies (host_id);
