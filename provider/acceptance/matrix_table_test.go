package acceptance_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/ingle-sh/ingle/appliance/test/harness"
	"github.com/ingle-sh/ingle/appliance/test/issuer"
)

const (
	everyTimeout = `timeouts = { create = "20m", read = "6m", update = "20m", delete = "6m" }`
	everyRule    = `[
		{ host = "api.example.com", ports = [443, 8443], methods = ["GET", "POST"], path_prefixes = ["/v1"] },
		{ cidr = "10.1.0.0/16", any_port = true },
		{ url = "https://example.org/a/" },
	]`
	everyEgress    = `egress = { allow = ` + everyRule + `, deny = ` + everyRule + ` }`
	otherRule      = `[{ host = "example.net", ports = [22] }]`
	ownedByFixture = `owner = "fixture"`
	tinySize       = "vcpu = 1\nmemory_mib = 256\ndisk_mib = 512\n"
)

// subjects returns the rows of the matrix, given a template and an image to start
// from. They may refer to a principal, a policy, a secret, a sandbox and a snapshot named "fixture".
func subjects(t *testing.T, template, image string) []subject {
	directory := t.TempDir()
	if err := os.WriteFile(filepath.Join(directory, "placed"), []byte("placed"), 0o600); err != nil {
		t.Fatal(err)
	}
	return append(append(policySubjects(), teamSubjects(t)...),
		secretSubject(),
		templateSubject(template, image, harness.TinyRoot(t), directory),
		sandboxSubject(template, directory),
		subject{
			address: "ingle_sandbox.fork", route: "/v1/sandboxes", waits: true,
			optional:   []string{`from_snapshot = "fixture"`},
			changed:    `metadata = { run = "2" }`,
			editMethod: http.MethodPatch, edit: `{"name": "matrix-fork-edited"}`,
		},
		subject{
			address: "ingle_sandbox.copy", route: "/v1/sandboxes", waits: true,
			optional:   []string{`from_sandbox = "fixture"`},
			stays:      []string{"from_sandbox"},
			editMethod: http.MethodPatch, edit: `{"name": "matrix-copy-edited"}`,
		},
		subject{
			address: "ingle_snapshot.snapshot", route: "/v1/snapshots",
			optional:   []string{`sandbox = "fixture"`, ownedByFixture, everyTimeout},
			stays:      []string{"sandbox"},
			editMethod: http.MethodPatch, edit: `{"name": "matrix-snapshot-edited"}`,
		},
		subject{
			address: "ingle_preview.preview", route: "/v1/sandboxes/fixture/previews", sandbox: "fixture", port: "3000",
			required:   "sandbox = \"fixture\"\nport = 3000",
			optional:   []string{`access = "private"`, `rewrite_host = true`, everyTimeout},
			changed:    `access = "public"`,
			defaults:   arguments{"access": "private"},
			editMethod: http.MethodPut, edit: `{"access": "public"}`,
		},
	)
}

func policySubjects() []subject {
	const edit = `{"allow": [{"host": "edited.example.com"}], "deny": []}`
	both := []string{`deny = ` + everyRule, `allow = ` + everyRule, everyTimeout}
	return []subject{
		{
			address: "ingle_egress_policy.policy", route: "/v1/egress-policies",
			optional: both, changed: `deny = ` + otherRule,
			editMethod: http.MethodPatch, edit: edit,
		},
		{
			address: "ingle_default_egress_policy.default", route: "/v1/egress/default", singleton: "default",
			optional: both, changed: `deny = ` + otherRule,
			editMethod: http.MethodPut, edit: edit,
		},
		{
			address: "ingle_egress_ceiling.ceiling", route: "/v1/egress/ceiling", singleton: "ceiling",
			required: `allow = [{ cidr = "10.0.0.0/8" }]`,
			optional: both, changed: `deny = ` + otherRule,
			forms:      []string{`allow = ` + otherRule},
			editMethod: http.MethodPut, edit: edit,
		},
	}
}

// These stand for the matrix's API key and its digest, since a revoked key cannot be used again.
const (
	theKey    = "@KEY@"
	theDigest = "@DIGEST@"
)

func teamSubjects(t *testing.T) []subject {
	const (
		inTeam = `team = "default"`
		held   = `principal = "fixture"` + "\n"
		role   = held + `role = "read_only"` + "\n"
		byKey  = role + `key_wo = "` + theKey + `"`
	)
	rows := []subject{
		{
			address: "ingle_team.team", route: "/v1/teams",
			optional: []string{
				`quota = { sandboxes = 1, disk_mib = 2, running_sandboxes = 3, vcpu = 4, memory_mib = 5, snapshots = 6, templates = 7 }`,
				everyTimeout,
			},
			changed:    `quota = { vcpu = 8 }`,
			editMethod: http.MethodPatch, edit: `{"name": "matrix-team-edited", "quota": {}}`,
		},
		{
			address: "ingle_principal.principal", route: "/v1/principals", keepsName: true,
			optional:   []string{`kind = "service"`, `disabled = true`, inTeam, everyTimeout},
			changed:    `kind = "person"`,
			defaults:   arguments{"kind": "person"},
			editMethod: http.MethodPatch, edit: `{"kind": "person", "disabled": false}`,
		},
		{
			address: "ingle_api_key.key", route: "/v1/api-keys",
			required:   byKey,
			optional:   []string{inTeam, `expires_at = "2099-01-01T02:00:00+02:00"`, `key_wo_version = 1`, everyTimeout},
			changed:    `role = "sandbox_user"`,
			forms:      []string{role + `sha256 = "` + theDigest + `"`, byKey},
			editMethod: http.MethodPatch, edit: `{"name": "matrix-key-edited", "role": "team_admin", "expires_at": ""}`,
		},
		{
			address: "ingle_oidc_trust.trust", route: "/v1/oidc-trusts",
			required: role + "issuer = \"https://a.example.com\"\naudience = \"a\"\nsubject = \"repo:a:*\"",
			optional: []string{
				inTeam, `claims = { environment = "prod*" }`, `session_seconds = 601`,
				fmt.Sprintf("jwks = %q", issuer.New(t, "https://a.example.com").JWKS()), everyTimeout,
			},
			changed:    "role = \"team_admin\"\nissuer = \"https://b.example.com\"\naudience = \"b\"\nsubject = \"repo:b:*\"",
			editMethod: http.MethodPatch, edit: `{"name": "matrix-trust-edited", "subject": "edited", "claims": {}, "jwks": ""}`,
		},
	}
	for _, kind := range []string{"sandbox", "snapshot", "secret"} {
		rows = append(rows, subject{
			address: "ingle_grant." + kind, route: "/v1/grants", grants: kind,
			required: held + kind + ` = "fixture"`,
			optional: []string{inTeam, everyTimeout},
		})
	}
	return rows
}

func secretSubject() subject {
	const (
		value = `value_wo = "AKIAIOSFODNN7EXAMPLE:wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"` + "\n" // suits every form
		hosts = value + `hosts = ["a.example.com", "b.example.com", "c.example.com"]` + "\n"
	)
	return subject{
		address: "ingle_secret.secret", route: "/v1/secrets",
		required: hosts + `auth = { type = "api-key", header = "X-Key", prefix = "Token " }`,
		optional: []string{
			`value_wo_version = 1`,
			`per_host = [
			  { hosts = ["a.example.com"], type = "api-key", header = "X-Other", prefix = "Key " },
			  { hosts = ["b.example.com"], type = "basic", username = "bot" },
			  { hosts = ["c.example.com"], type = "custom", headers = { X-Token = "t={{ value }}" } },
			]`,
			`scope = { methods = ["GET"], path_prefixes = ["/v1"] }`,
			`source = { type = "static" }` + "\n" + ownedByFixture,
			everyTimeout,
		},
		changed: "value_wo = \"AKIAIOSFODNN7ROTATED:wJalrXUtnFEMI/K7MDENG/bPxRfiCYROTATEDKEY\"\nvalue_wo_version = 2",
		forms: []string{
			hosts + `auth = { type = "basic", username = "bot" }`,
			hosts + `auth = { type = "custom", headers = { X-Token = "t={{ value }}" } }`,
			value + `preset = "github"` + "\n" + `scope = { repositories = ["acme/*"], access = "read" }`,
			hosts + `auth = { type = "aws-sigv4" }` + "\n" + `scope = { regions = ["eu-west-1"], services = ["s3"] }`,
			`preset = "github"`,
		},
		editMethod: http.MethodPatch, edit: `{"scope": {}, "per_host": [], "value": "outside-value"}`,
	}
}

// templateSubject unsets many arguments at a time, since each apply is a build.
func templateSubject(template, image, archive, directory string) subject {
	fromTemplate := fmt.Sprintf("from_template = %q", template)
	fromImage := tinySize + fmt.Sprintf("from_image = %q\n", image)
	return subject{
		address: "ingle_template.template", route: "/v1/templates", waits: true,
		required: fromTemplate,
		optional: []string{
			`triggers = { week = "1" }`,
			tinySize + everyEgress + fmt.Sprintf(`
			steps = [
			  { env = { A = "1" } },
			  { workdir = "/data" },
			  { run = "touch made" },
			  { copy = { destination = "text", content = "text", mode = "0600", owner = "nobody" } },
			  { copy = { destination = "bytes", content_base64 = "AAEC" } },
			  { copy = { destination = "tree", source = %q, exclude = [".git"] } },
			  { user = "nobody" },
			]
			egress_policies       = ["fixture"]
			secrets               = { TOKEN = "fixture" }
			persistent_paths      = ["/data"]
			start_cmd             = "sleep 86400"
			ready_cmd             = "true"
			ready_timeout_seconds = 301
			warm_pool             = 1
			agent_cmd             = "echo \"$1\""`, directory),
			everyTimeout,
		},
		changed: `triggers = { week = "2" }`,
		forms: []string{
			fromImage + `registry_auth = { username = "bot", password_wo = "registry-password", password_wo_version = 1 }`,
			fromImage + `registry_auth = { username = "bot", password_wo = "registry-password" }`,
			tinySize + fmt.Sprintf("from_archive = %q", archive),
			fromTemplate,
		},
		editMethod: http.MethodPut, edit: `{"name": "matrix-template-edited"}`,
	}
}

func sandboxSubject(template, directory string) subject {
	return subject{
		address: "ingle_sandbox.sandbox", route: "/v1/sandboxes", waits: true,
		required: fmt.Sprintf("template = %q", template),
		optional: []string{
			`env = { TEAM = "payments", EMPTY = "" }`,
			`desired_state = "paused"`,
			`metadata = { owner = "platform" }` + "\n" + `log_files = ["/var/log/a", "/var/log/b"]`,
			`egress_policies = ["fixture"]` + "\n" + ownedByFixture,
			everyEgress,
			`secrets = { TOKEN = "fixture" }`,
			tinySize + `template_version = 1`,
			fmt.Sprintf(`files = {
			  "/workspace/text"  = { content = "text", mode = "0600", owner = "nobody" }
			  "/workspace/bytes" = { content_base64 = "AAEC" }
			  "/workspace/tree"  = { source = %q, exclude = [".git"] }
			}`, directory),
			"setup_script = \"touch /workspace/ready\"\nsetup_version = 1",
			`setup_timeout_seconds = 601`,
			`start_cmd = "sleep 86400"`,
			`ready_cmd = "test -e /workspace/ready"`,
			`ready_timeout_seconds = 301`,
			`pause_after_seconds = 3601`,
			`pause_when_idle_seconds = 3602`,
			`delete_after_paused_seconds = 3603`,
			`max_run_seconds = 3604`,
			`max_cost = 12.5`,
			// One host refuses failover = true, which test/fleet sets.
			"checkpoint_every_seconds = 3605\nfailover = false\n" + `host_labels = { zone = "a" }`,
			`checkpoint_keep = 6`,
			`disk_mib_per_second = 700`,
			`network_mib_per_second = 800`,
			`max_connections = 90`,
			`max_requests_per_second = 100`,
			`deletion_protection = true`,
			everyTimeout,
		},
		changed:        `env = { TEAM = "search" }`,
		stays:          []string{"vcpu", "memory_mib", "disk_mib", "template_version"},
		neededToCreate: "template",
		editMethod:     http.MethodPatch,
		edit: `{"name": "matrix-sandbox-edited", "env": {}, "metadata": {"a": "b"}, "egress_policies": [], "egress": {}, "secrets": {},
			"setup_script": "false", "log_files": ["/edited"], "max_connections": 0, "deletion_protection": false}`,
	}
}
