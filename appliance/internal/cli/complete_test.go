package cli

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// completions returns what a shell is offered at the end of a line, and then the
// directive: ":4" for no files, and ":0" for files.
func completions(ctx context.Context, line string) string {
	return strings.Join(strings.Fields(ingle(ctx, nil, strings.Split("__complete "+line, " ")...).stdout), " ")
}

func TestCompletion(t *testing.T) {
	serve(t, map[string]http.HandlerFunc{"GET /v1/{kind}": func(w http.ResponseWriter, r *http.Request) {
		names := []map[string]string{{"name": r.Header.Get(api.HeaderTeam) + r.PathValue("kind")}, {"name": "$(id)"}, {"name": "a\n:0"}}
		answer(map[string]any{"items": names})(w, r)
	}})
	for line, want := range map[string]string{
		"sandbox get ":                    "sandboxes :4",
		"sandbox get x":                   ":4",
		"sandbox get a ":                  ":4",
		"sandbox get --team blue ":        "bluesandboxes :4",
		"sandbox delete a ":               "sandboxes :4",
		"sandbox delete sandboxes ":       ":4",
		"sandbox create ":                 ":4",
		"sandbox fork ":                   "sandboxes :4",
		"sandbox fork a ":                 ":4",
		"sandbox rollback a ":             "snapshots :4",
		"sandbox revoke-token a ":         ":4",
		"exec ":                           "sandboxes :4",
		"logs ":                           "sandboxes :4",
		"ssh dev@s":                       "dev@sandboxes :4",
		"template logs ":                  "templates :4",
		"secret attach a V=":              "V=secrets :4",
		"egress update ":                  "egress-policies :4",
		"team delete ":                    "teams :4",
		"grant create p":                  "principals :4",
		"key revoke ":                     "api-keys :4",
		"oidc-trust get ":                 "oidc-trusts :4",
		"whoami --team ":                  "teams :4",
		"sandbox create --template ":      "templates :4",
		"sandbox create --from-snapshot ": "snapshots :4",
		"sandbox create --owner ":         "principals :4",
		"sandbox create --secret V=":      "V=secrets :4",
		"sandbox list --state pa":         "pausing paused :4",
		"key create --role ":              "operator team_admin sandbox_user read_only :4",
		"key update k --unset ":           "expires_at :4",
		"secret create s --auth-type b":   "bearer basic :4",
		"whoami --api-key-file ":          ":0",
		"cp ":                             ":0",
	} {
		if got := completions(t.Context(), line); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestCompletionGivesUpQuietly(t *testing.T) {
	serve(t, map[string]http.HandlerFunc{"GET /v1/teams": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, line := range []string{"team get ", "secret get ", "team get --endpoint nope "} {
		if got := completions(ctx, line); got != ":4" || ctx.Err() != nil {
			t.Errorf("%q: got %q, %v", line, got, ctx.Err())
		}
	}
}

func TestEveryShellHasAScript(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		if got := ingle(t.Context(), nil, "completion", shell); got.code != 0 || !strings.Contains(got.stdout, "__complete") {
			t.Errorf("%s: exit code %d, %s", shell, got.code, got.stderr)
		}
	}
}
