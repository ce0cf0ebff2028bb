package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func TestAccessFlagsBecomeRequests(t *testing.T) {
	sent := make(chan string, 1)
	serve(t, map[string]http.HandlerFunc{
		"GET /v1/teams/t":       answer(api.Team{ID: "id", TeamSpec: api.TeamSpec{Quota: api.Quota{Sandboxes: 5, VCPU: 8}}}),
		"GET /v1/oidc-trusts/o": answer(api.OIDCTrust{ID: "id", OIDCTrustSpec: api.OIDCTrustSpec{Claims: map[string]string{"a": "1", "b": "2"}}}),
		"GET /":                 answer(map[string]string{"id": "id"}),
		"/": func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			sent <- words(r.Header.Get(api.HeaderTeam), r.Method, r.URL.Path, string(body))
			answer(struct{}{})(w, r)
		},
	})
	for line, want := range map[string]string{
		"team update t --max-vcpu 0 --max-snapshots 3":        `PATCH /v1/teams/id {"quota":{"sandboxes":5,"snapshots":3}}`,
		"team update t --name u":                              `PATCH /v1/teams/id {"name":"u"}`,
		"--team blue principal disable p":                     `blue PATCH /v1/principals/p {"disabled":true}`,
		"principal enable p --team blue":                      `blue PATCH /v1/principals/p {"disabled":false}`,
		"key update k --unset expires_at":                     `PATCH /v1/api-keys/k {"expires_at":""}`,
		"key update k --expires-at 2030-01-31T09:00:00+01:00": `PATCH /v1/api-keys/k {"expires_at":"2030-01-31T08:00:00Z"}`,
		"oidc-trust update o --unset-claim a --claim c=3":     `PATCH /v1/oidc-trusts/id {"claims":{"b":"2","c":"3"}}`,
		"oidc-trust update o --unset jwks --session-length 0": `PATCH /v1/oidc-trusts/id {"jwks":"","session_seconds":0}`,
		"oidc-trust update o --jwks-file -":                   `PATCH /v1/oidc-trusts/id {"jwks":"v"}`,
		"grant create p --snapshot s":                         `POST /v1/grants {"principal":"p","snapshot":"s"}`,
		"session create --expires-in 5m":                      `POST /v1/sessions {"expires_in_seconds":300}`,
		"sandbox create b --no-wait --owner p":                `"owner":"p"`,
		"sandbox create b --no-wait --pause-after 2d":         `"pause_after_seconds":172800`,
		"sandbox update b --owner p":                          `PATCH /v1/sandboxes/id {"owner":"p"}`,
		"snapshot create b --owner p":                         `"owner":"p"`,
		"snapshot update s --owner p":                         `PATCH /v1/snapshots/s {"owner":"p"}`,
		"secret create s --host h --owner p":                  `"owner":"p"`,
		"secret update s --owner p":                           `PATCH /v1/secrets/id {"owner":"p"}`,
	} {
		if got := ingle(t.Context(), strings.NewReader("v"), strings.Fields(line)...); got.code != 0 {
			t.Fatalf("ingle %s: %+v", line, got)
		}
		if got := <-sent; !strings.Contains(got, want) {
			t.Errorf("ingle %s sent\n%s, want\n%s", line, got, want)
		}
	}
}

func TestAccessMistakes(t *testing.T) {
	serve(t, map[string]http.HandlerFunc{
		"GET /v1/caller": answer(api.Caller{TeamName: "default"}),
		"/":              func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was called", r.URL) },
	})
	key := string(api.NewKey())
	for line, want := range map[string]string{
		"key create --principal p":                                  `"role" not set`,
		"key create --principal p --role admin":                     "team_admin",
		"key create --principal p --role read_only --sha256 " + key: "not the key",
		"key revoke a " + key:                                       "not the key",
		"key update k --expires-in 0":                               "above zero",
		"key update k --expires-in 1h --unset expires_at":           "none of the others",
		"key update k":                                              "nothing to change",
		"grant create p":                                            "at least one",
		"oidc-trust update o --jwks-file -":                         "is empty",
		"session create --expires-in 13h":                           "12h",
		"usage --since yesterday":                                   "a date",
		"usage --all-teams --team t":                                "none of the others",
		"sandbox list --team=":                                      "it is empty",
		"compat run --team blue -- true":                            "use a key of team blue",
		"completion tcsh":                                           "unknown command",
	} {
		got := ingle(t.Context(), strings.NewReader(""), strings.Fields(line)...)
		if got.code != exitUsage && got.code != exitExecFailed || !strings.Contains(got.stderr, want) || strings.Contains(got.stderr, key) {
			t.Errorf("ingle %s: got %+v, want %q", line, got, want)
		}
	}
}

func TestTheTeamReachesSSH(t *testing.T) {
	serve(t, nil)
	if got := ingle(t.Context(), nil, "ssh-config", "--team", "blue"); strings.Count(got.stdout, " --team blue ") != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestWhatNeedsAKeyInHandGetsASession(t *testing.T) {
	serve(t, map[string]http.HandlerFunc{
		"POST /v1/sessions/oidc": answer(api.Session{Token: "session", ExpiresAt: time.Now().Add(time.Hour)}),
		"GET /health":            answer(api.Health{}),
	})
	t.Setenv(client.EnvAPIKey, "")
	t.Setenv(client.EnvOIDCTrust, "team/trust")
	t.Setenv(client.EnvOIDCToken, "token")
	cfg, err := new(app).keyedConfig(t.Context())
	if _, unusable := client.New(cfg); err != nil || unusable != nil || cfg.APIKey != "session" {
		t.Errorf("got the key %q, %v, %v", cfg.APIKey, err, unusable)
	}
	if got := ingle(t.Context(), nil, "status"); got.code != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestKeyGenerateNeedsNoAppliance(t *testing.T) {
	t.Setenv(client.EnvEndpoint, "")
	got := ingle(t.Context(), nil, "key", "generate")
	key := api.SecretValue(strings.TrimSuffix(got.stdout, "\n"))
	if api.CheckKey("key", key) != nil || !strings.Contains(got.stderr, api.KeyDigest(key)) || strings.Contains(got.stderr, string(key)) {
		t.Errorf("got %+v", got)
	}
	var pair map[string]string
	if err := json.Unmarshal([]byte(ingle(t.Context(), nil, "key", "generate", "--json").stdout), &pair); err != nil || pair["sha256"] != api.KeyDigest(api.SecretValue(pair["key"])) {
		t.Errorf("got %v, %v", pair, err)
	}
}

func TestTheHostsKeyCommandsJoinTheGroup(t *testing.T) {
	var out strings.Builder
	host := group("key", "", "", &cobra.Command{Use: "reset", Run: func(*cobra.Command, []string) {}})
	(&app{stdout: &out, stderr: io.Discard}).run(t.Context(), []string{"__complete", "key", "re"}, host)
	if !strings.HasPrefix(out.String(), "reset\nrevoke") {
		t.Errorf("got %q", out.String())
	}
}

func TestUsage(t *testing.T) {
	used := api.Consumption{RunSeconds: 5400, VCPUSeconds: 10800, GiBSeconds: 1e7, Cost: 0.25}
	serve(t, map[string]http.HandlerFunc{
		"GET /v1/caller": answer(api.Caller{Role: api.RoleOperator}),
		"GET /v1/usage": func(w http.ResponseWriter, r *http.Request) {
			answer(api.UsageReport{Since: r.FormValue("since"), Until: "all=" + r.FormValue("all_teams"), Teams: []api.TeamUsage{{
				TeamID: "t", TeamName: "=1+1", Deleted: true, Consumption: used,
				Owners: []api.OwnerUsage{{Ownership: api.Ownership{OwnerID: "\t=o", OwnerName: ` @a,"b"`}, Consumption: used}},
			}}})(w, r)
		},
	})
	for line, want := range map[string]string{
		"usage":                          "=1+1 (deleted)  1.50       3.00        2777.78    0.2500\n",
		"usage --csv --since 2030-01-01": "cost\n2030-01-01,all=true,t,'=1+1,true,5400,10800,10000000,0.25\n",
		"usage --csv --by-owner":         `true,\t=o,"' @a,""b""",5400,`,
		"usage --csv --team t":           ",all=,",
		"usage --csv --all-teams=false":  ",all=,",
	} {
		if got := ingle(t.Context(), nil, strings.Fields(line)...); !strings.Contains(got.stdout, want) {
			t.Errorf("ingle %s: got %+v, want %q", line, got, want)
		}
	}
}
