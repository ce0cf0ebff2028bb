package api

import "time"

// BuildState is where a template or one of its builds is.
type BuildState string

// The states of a template and of a build.
const (
	BuildPending  BuildState = "pending" // a built-in template that nothing has used yet
	BuildBuilding BuildState = "building"
	BuildReady    BuildState = "ready"
	BuildFailed   BuildState = "failed"
)

// TemplateSpec declares a template. Exactly one of FromTemplate, FromImage
// and FromArchive is set.
type TemplateSpec struct {
	Name         string `json:"name"`
	FromTemplate string `json:"from_template,omitempty"`
	// FromImage is an OCI reference.
	FromImage string `json:"from_image,omitempty"`
	// FromArchive is the caller's name for an image archive or root tarball.
	// It is only a label: the content is the upload that ArchiveSHA256 names.
	FromArchive   string `json:"from_archive,omitempty"`
	ArchiveSHA256 string `json:"archive_sha256,omitempty"`
	Steps         []Step `json:"steps,omitempty"`
	// EgressPolicies say what the steps may reach. Sandboxes do not inherit them.
	EgressPolicies []string `json:"egress_policies,omitempty"`
	// PersistentPaths are kept on a sandbox's own disk, apart from the root
	// image. The default is the parent's, or /workspace and /home.
	PersistentPaths []string `json:"persistent_paths,omitempty"`
	// Size is that of the build and the default of sandboxes. It defaults to
	// the parent's.
	Size
}

// Step is one step of a build. Exactly one field is set. Env, Workdir and User
// hold for later steps and become the defaults of sandboxes.
type Step struct {
	// Run is run by /bin/sh -c inside a microVM.
	Run string            `json:"run,omitempty"`
	Env map[string]string `json:"env,omitempty"`
	// Workdir and User are created if they do not exist.
	Workdir string `json:"workdir,omitempty"`
	User    string `json:"user,omitempty"`
}

// Template is a template's spec and status. Once a build has succeeded, the
// spec is that of Version: an update takes effect, the name aside, only when
// its build succeeds.
type Template struct {
	ID string `json:"id"`
	TemplateSpec
	// Builtin templates belong to no team and cannot be changed.
	Builtin bool `json:"builtin,omitempty"`
	// State is ready once any build has succeeded.
	State BuildState `json:"state"`
	// Version is the newest good build, which new sandboxes get; zero if none.
	Version     int       `json:"version"`
	LatestBuild *Build    `json:"latest_build,omitempty"`
	CreatedAt   time.Time `json:"created_at"`
	UpdatedAt   time.Time `json:"updated_at"`
}

// Build is one attempt to make a version of a template.
type Build struct {
	Version int        `json:"version"`
	State   BuildState `json:"state"`
	// StatusMessage gives progress, or the cause of a failure with the end of
	// the failed step's output.
	StatusMessage string     `json:"status_message,omitempty"`
	StartedAt     time.Time  `json:"started_at"`
	FinishedAt    *time.Time `json:"finished_at,omitempty"`
}

// Archive is an uploaded image archive or root tarball.
type Archive struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}
