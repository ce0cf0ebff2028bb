package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const cliTeam = "cli-team"

// as returns a driver that has another key.
func (d cliDriver) as(key string) cliDriver {
	return cliDriver{d.t, &harness.Appliance{Endpoint: d.Endpoint, APIKey: strings.TrimSpace(key)}}
}

// TestCLITeam sets a team up as its first users would, with no VM.
func TestCLITeam(t *testing.T) {
	operator := cliDriver{t, harness.Start(t)}
	cliContains(t, operator.ok("team", "create", cliTeam, "--max-sandboxes", "5"), "0 of 5")
	cliContains(t, operator.ok("team", "update", cliTeam, "--max-vcpu", "8"), "0 of 5", "0 of 8")
	operator.ok("--team", cliTeam, "principal", "create", "ada@example.com")
	admin := operator.as(operator.ok("key", "create", "laptop", "--team", cliTeam, "--principal", "ada@example.com", "--role", "team_admin", "--expires-in", "90d"))
	cliContains(t, admin.ok("whoami"), "ada@example.com", "team_admin", cliTeam, "Expires")
	cliContains(t, admin.as(admin.ok("session", "create")).ok("whoami"), "ada@example.com")

	cliColleague(t, admin)
	cliPipeline(t, admin)

	cliContains(t, admin.ok("usage", "--csv", "--by-owner"), "team_name,deleted,owner_id")
	admin.run(1, "", "usage", "--all-teams")
	harness.Equal(t, "the first day", cliJSON[api.UsageReport](operator, "usage", "--since", "2020-02-29").Since, "2020-02-29")
	harness.Equal(t, "completed teams", admin.ok("__complete", "team", "get", ""), cliTeam+"\n:4\n")
	harness.Equal(t, "completed keys", operator.ok("__complete", "key", "revoke", "--team", cliTeam, "l"), "laptop\n:4\n")
	cliContains(t, operator.ok("key", "--help"), "reset", "revoke")

	operator.ok("team", "delete", cliTeam)
	admin.run(1, "", "whoami")
}

// cliColleague admits a key that the admin never sees, and shares a secret with its holder.
func cliColleague(t *testing.T, admin cliDriver) {
	made := cliJSON[map[string]string](admin, "key", "generate")
	admin.ok("principal", "create", "bob")
	admin.ok("key", "create", "bobs", "--principal", "bob", "--role", "sandbox_user", "--sha256", made["sha256"])
	bob := admin.as(made["key"])

	admin.run(0, "a-value", "secret", "create", "shared", "--host", "api.cli.test")
	bob.run(1, "", "secret", "get", "shared")
	grant := cliJSON[api.Grant](admin, "grant", "create", "bob", "--secret", "shared")
	cliContains(t, bob.ok("secret", "list"), "shared", "ada@example.com")
	cliContains(t, bob.ok("grant", "list"), grant.ID, "secret")
	admin.ok("grant", "delete", grant.ID)
	cliContains(t, admin.ok("secret", "update", "shared", "--owner", "bob"), "bob")

	cliContains(t, admin.ok("principal", "disable", "bob"), "disabled")
	bob.run(1, "", "whoami")
	admin.ok("principal", "enable", "bob")
	bob.ok("secret", "delete", "shared")
	admin.ok("key", "revoke", "bobs")
	bob.run(1, "", "whoami")
}

func cliPipeline(t *testing.T, admin cliDriver) {
	issuer, tokenFile := harness.Issuer(t), filepath.Join(t.TempDir(), "token")
	admin.ok("principal", "create", "deploy", "--kind", "service")
	admin.ok("oidc-trust", "create", "infra", "--principal", "deploy", "--role", "read_only",
		"--issuer", issuer.URL, "--audience", "ingle", "--subject", "repo:acme/*", "--claim", "protected=true")
	pipeline := func(subject string, args ...string) (stdout, stderr string) {
		harness.Check(t, os.WriteFile(tokenFile, []byte(issuer.Token(subject, "ingle", map[string]any{"protected": true})), 0o600))
		var errOut strings.Builder
		cmd := admin.as("").CLI(t, args...)
		cmd.Env, cmd.Stderr = append(cmd.Env, client.EnvOIDCTrust+"="+cliTeam+"/infra", client.EnvOIDCTokenFile+"="+tokenFile), &errOut
		out, _ := cmd.Output() // what it printed tells how it ended
		return string(out), errOut.String()
	}

	stdout, stderr := pipeline("repo:acme/infra", "whoami")
	cliContains(t, stdout+stderr, "deploy", "read_only", cliTeam)
	_, stderr = pipeline("repo:other/infra", "whoami")
	cliContains(t, stderr, `"sub" is "repo:other/infra"`)
	token, _ := pipeline("repo:acme/infra", "session", "create")
	session := admin.as(token)
	cliContains(t, session.ok("principal", "list"), "deploy")

	admin.ok("oidc-trust", "delete", "infra")
	session.run(1, "", "whoami")
	_, stderr = pipeline("repo:acme/infra", "whoami")
	cliContains(t, stderr, "the OIDC token was refused")
}
