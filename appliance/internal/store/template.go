package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// The JSON names here are a stored format: changing one takes a migration.

// Template is a template's record.
type Template struct {
	Object
	// Current is the newest good build, and Latest the newest of all. Both are
	// nil for a built-in template that has not been used.
	Current *Build `json:"current,omitempty"`
	Latest  *Build `json:"latest,omitempty"`
	// Earlier are the good builds before Current that are kept, oldest first.
	// They have no Spec, Secrets or Layers.
	Earlier []*Build `json:"earlier,omitempty"`
	// SealedPassword is that of Login, if one is stored. LoginRevision counts its changes.
	SealedPassword []byte        `json:"sealed_password,omitempty"`
	Login          RegistryLogin `json:"login,omitzero"`
	LoginRevision  int           `json:"login_revision,omitempty"`
	WarmPool       int           `json:"warm_pool,omitempty"`
	// Automatic says that it was made for sandboxes from an image, and SandboxID that it is for one alone.
	Automatic bool   `json:"automatic,omitempty"`
	SandboxID string `json:"sandbox_id,omitempty"`
}

// RegistryLogin says whose a password is.
type RegistryLogin struct {
	Registry string `json:"registry"`
	Username string `json:"username"`
}

// Build is one attempt to make a version of a template.
type Build struct {
	// ID names the build's directory.
	ID      string         `json:"id"`
	Version int            `json:"version"`
	State   api.BuildState `json:"state"`
	Message string         `json:"message,omitempty"`
	// HostID is the host that runs or ran it. It is empty if it began outside a fleet.
	HostID string `json:"host_id,omitempty"`
	// Spec is as it was sent, without the name.
	Spec api.TemplateSpec `json:"spec"`

	// What Spec's references and defaults came to.
	ParentID        string                   `json:"parent_id,omitempty"`
	Policies        []PolicyBinding          `json:"policies,omitempty"`
	Size            api.Size                 `json:"size"`
	PersistentPaths []string                 `json:"persistent_paths"`
	Egress          *api.EgressRules         `json:"egress,omitempty"`
	Secrets         map[string]SecretBinding `json:"secrets,omitempty"`
	Startup         api.Startup              `json:"startup,omitzero"`
	AgentCmd        string                   `json:"agent_cmd,omitempty"`

	// CacheEpoch is the ID of the last build that was to reuse no step. It is
	// part of every step's key, so what was cached before it is not used again.
	CacheEpoch  string `json:"cache_epoch,omitempty"`
	CachedSteps int    `json:"cached_steps,omitempty"`

	// What a good build made.
	Layers     int               `json:"layers,omitempty"`
	RootSHA256 string            `json:"root_sha256,omitempty"`
	Defaults   protocol.Defaults `json:"defaults"`

	StartedAt  time.Time  `json:"started_at"`
	FinishedAt *time.Time `json:"finished_at,omitempty"`
	// AcquiredAt is about when a host of a fleet last took it up after it was superseded.
	AcquiredAt time.Time `json:"acquired_at,omitzero"`
}

// Building reports whether the template's latest build has yet to end.
func (t *Template) Building() bool { return t.Latest != nil && t.Latest.State == api.BuildBuilding }

// builder is the ID of the host that is to run the latest build, until that ends.
func (t *Template) builder() string {
	if !t.Building() {
		return ""
	}
	return t.Latest.HostID
}

func (t *Template) columns() []column {
	return append(t.Object.columns(), column{"automatic", copied{t.Automatic}}, column{"sandbox_id", copied{t.SandboxID}}, column{"builder_id", copied{t.builder()}},
		column{"warm_pool", copied{int64(t.WarmPool)}})
}

// WarmTemplates returns the templates of every team that ask for a warm pool.
func (s *Store) WarmTemplates(ctx context.Context) ([]*Template, error) {
	return s.Templates.query(ctx, s.reader, new(clause).and("warm_pool > 0"), "")
}

// AmendTemplate is Templates.Update for what no user declares. It writes only
// the template's builds, and leaves its UpdatedAt.
func (s *Store) AmendTemplate(ctx context.Context, id string, change func(*Template) error) (t *Template, err error) {
	err = s.write(ctx, func(tx *sql.Tx) error {
		found, err := s.Templates.hold(ctx, tx, new(clause).and("id = ?", id), "")
		if err != nil {
			return err
		}
		if len(found) == 0 {
			return Missing("template", id)
		}
		t = found[0].record
		if err := change(t); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `UPDATE templates SET body = $1, builder_id = $2 WHERE id = $3`, found[0].body, t.builder(), id)
		return err
	})
	return t, err
}

// DeleteIdleTemplate deletes a template, unless it has been updated since it was
// read or has a sandbox, and reports whether it did.
func (s *Store) DeleteIdleTemplate(ctx context.Context, t *Template) (bool, error) {
	result, err := s.writer.ExecContext(ctx, `DELETE FROM templates WHERE id = $1 AND updated_at = $2
		AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE template_id = $1)`, t.ID, t.UpdatedAt.UnixMicro())
	if err != nil {
		return false, err
	}
	deleted, err := result.RowsAffected()
	return deleted > 0, err
}

// TemplatesBuildingOn returns the templates whose latest build a host is to run.
func (s *Store) TemplatesBuildingOn(ctx context.Context, host string) ([]*Template, error) {
	return s.Templates.query(ctx, s.reader, new(clause).and("builder_id <> '' AND builder_id = ?", host), "")
}

// TemplatesWithLostBuilder returns those whose latest build is on a host whose lease has lapsed.
func (s *Store) TemplatesWithLostBuilder(ctx context.Context) ([]*Template, error) {
	return s.Templates.query(ctx, s.reader, new(clause).and(
		"builder_id <> '' AND NOT EXISTS (SELECT 1 FROM hosts h WHERE h.id = builder_id AND h.lease_until > "+s.clock()+")"), "")
}

// TemplatesHeldBy returns the templates of which a host has a file.
func (s *Store) TemplatesHeldBy(ctx context.Context, host string) ([]*Template, error) {
	return s.Templates.query(ctx, s.reader, new(clause).and(
		"id IN (SELECT f.template_id FROM template_files f JOIN template_copies c ON c.name = f.name WHERE c.host_id = ?)", host), "")
}

// VersionHasSandbox reports whether a sandbox is on a version of a template, or has asked for it.
func (s *Store) VersionHasSandbox(ctx context.Context, templateID string, version int) (bool, error) {
	return s.anySandbox(ctx, "template_id", templateID, fmt.Sprintf(`"origin":{"version":%d,`, version))
}

// ArchiveHasSandbox reports whether the files of one of a team's sandboxes name an archive.
func (s *Store) ArchiveHasSandbox(ctx context.Context, team, sha256 string) (bool, error) {
	return s.anySandbox(ctx, "team_id", team, `"sha256":"`+sha256+`"`)
}

// anySandbox has the database look for JSON in the bodies, so that none is sent.
func (s *Store) anySandbox(ctx context.Context, column, value, json string) (found bool, err error) {
	err = s.reader.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM sandboxes WHERE "+column+" = $1 AND body LIKE $2)", value, "%"+json+"%").Scan(&found)
	return found, err
}
