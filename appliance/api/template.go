package api

import "time"

// BuildState is where a template or one of its builds is.
type BuildState string

// The states of a template and of a build.
const (
	BuildPending   BuildState = "pending" // a built-in template that nothing has used yet
	BuildBuilding  BuildState = "building"
	BuildReady     BuildState = "ready"
	BuildFailed    BuildState = "failed"
	BuildCancelled BuildState = "cancelled"
)

// TemplateSpec declares a template. Exactly one of FromTemplate, FromImage
// and FromArchive is set.
type TemplateSpec struct {
	Name         string `json:"name"`
	FromTemplate string `json:"from_template,omitempty"`
	// FromImage is an OCI reference.
	FromImage string `json:"from_image,omitempty"`
	// RegistryAuth logs in to FromImage's registry. A change of it starts no
	// build, unless the latest one did not succeed.
	RegistryAuth *RegistryAuth `json:"registry_auth,omitempty"`
	// FromArchive is the caller's name for an image archive or root tarball.
	// It is only a label: the content is the upload that ArchiveSHA256 names.
	FromArchive   string `json:"from_archive,omitempty"`
	ArchiveSHA256 string `json:"archive_sha256,omitempty"`
	Steps         []Step `json:"steps,omitempty"`
	// EgressPolicies, Egress and Secrets are the build's, as in a SandboxSpec.
	// Sandboxes do not inherit them, and the build's stand-ins end with it.
	EgressPolicies []string          `json:"egress_policies,omitempty"`
	Egress         *EgressRules      `json:"egress,omitempty"`
	Secrets        map[string]string `json:"secrets,omitempty"`
	// Startup is run when the template is booted, and saved running. It defaults
	// to the parent's.
	Startup
	// AgentCmd runs the template's agent: by /bin/sh -c, with the prompt as $1.
	// It defaults to the parent's.
	AgentCmd string `json:"agent_cmd,omitempty"`
	// Triggers mean nothing, but a change of them starts a build with no cache.
	Triggers map[string]string `json:"triggers,omitempty"`
	// PersistentPaths are kept on a sandbox's own disk, apart from the root
	// image. The default is the parent's, or /workspace and /home.
	PersistentPaths []string `json:"persistent_paths,omitempty"`
	// WarmPool is how many guests of the current version each host keeps restored
	// for new sandboxes. A change of it starts no build, and no child inherits it.
	WarmPool int `json:"warm_pool,omitempty"`
	// Size is that of the build and the default of sandboxes. It defaults to
	// the parent's.
	Size
}

// RegistryAuth is a login to a container registry.
type RegistryAuth struct {
	Username string `json:"username"`
	// Password is never returned. An update that leaves it out keeps the one
	// that is stored, if the registry and the user are the same.
	Password SecretValue `json:"password,omitempty"`
}

// Copy places a file or a directory in a build.
type Copy struct {
	// Destination is the path that it gets. A relative one starts at the working directory.
	Destination string `json:"destination"`
	File
}

// RebuildRequest builds a template again from its spec.
type RebuildRequest struct {
	// Cache lets unchanged leading steps be reused, as they are after an update.
	Cache bool `json:"cache,omitempty"`
}

// TemplateDefaults are what a template's current version gives its sandboxes,
// with what it inherits from its parent or image filled in.
type TemplateDefaults struct {
	Size
	Startup
	AgentCmd        string            `json:"agent_cmd,omitempty"`
	PersistentPaths []string          `json:"persistent_paths,omitempty"`
	Env             map[string]string `json:"env,omitempty"`
	User            string            `json:"user,omitempty"`
	WorkingDir      string            `json:"working_dir,omitempty"`
}

// Step is one step of a build. Exactly one field is set. Env, Workdir and User
// hold for later steps and become the defaults of sandboxes.
type Step struct {
	// Run is run inside a microVM, by its "#!" line or else by /bin/sh -c.
	Run string            `json:"run,omitempty"`
	Env map[string]string `json:"env,omitempty"`
	// Workdir and User are created if they do not exist.
	Workdir string `json:"workdir,omitempty"`
	User    string `json:"user,omitempty"`
	Copy    *Copy  `json:"copy,omitempty"`
}

// Template is a template's spec and status. Once a build has succeeded, the
// spec is that of Version: an update takes effect, the name and WarmPool aside,
// only when its build succeeds.
type Template struct {
	ID string `json:"id"`
	TemplateSpec
	// Builtin templates belong to no team and cannot be changed.
	Builtin bool `json:"builtin,omitempty"`
	// Automatic templates are made for sandboxes with FromImage, and removed once unused.
	Automatic bool `json:"automatic,omitempty"`
	// State is ready once any build has succeeded.
	State BuildState `json:"state"`
	// Version is the newest good build, which new sandboxes get; zero if none.
	Version int `json:"version"`
	// Versions are those that a sandbox can still be given, oldest first.
	Versions []int `json:"versions,omitempty"`
	// WarmReady is how much of its warm pool is ready, on the host that answered.
	WarmReady int `json:"warm_ready,omitempty"`
	// Description is a built-in template's.
	Description string           `json:"description,omitempty"`
	Defaults    TemplateDefaults `json:"defaults"`
	Storage     Storage          `json:"storage"`
	// RegistryAuthRevision rises each time the stored password changes.
	RegistryAuthRevision int       `json:"registry_auth_revision,omitempty"`
	LatestBuild          *Build    `json:"latest_build,omitempty"`
	CreatedAt            time.Time `json:"created_at"`
	UpdatedAt            time.Time `json:"updated_at"`
}

// Build is one attempt to make a version of a template.
type Build struct {
	Version int        `json:"version"`
	State   BuildState `json:"state"`
	// StatusMessage gives progress, or the cause of a failure with the end of
	// the failed step's output.
	StatusMessage string `json:"status_message,omitempty"`
	// CachedSteps is how many leading steps were reused.
	CachedSteps int        `json:"cached_steps,omitempty"`
	StartedAt   time.Time  `json:"started_at"`
	FinishedAt  *time.Time `json:"finished_at,omitempty"`
}

// Archive is an upload: an image archive, a root tarball, or the content of a File.
type Archive struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}
