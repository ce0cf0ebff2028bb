package mcp

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/internal/bearer"
)

// issuer is an API that numbers its tokens, and records what is done with them.
type issuer struct {
	config client.Config

	mu   sync.Mutex
	made int
	did  []string
}

func newIssuer(t *testing.T, handlers routes) *issuer {
	i := &issuer{}
	recorded := func(do func(*http.Request) (string, any)) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			i.mu.Lock()
			defer i.mu.Unlock()
			what, result := do(r)
			i.did = append(i.did, bearer.Of(r)+" "+what)
			answer(result)(w, r)
		}
	}
	handlers["GET /v1/sandboxes/agent"] = answer(api.Sandbox{ID: boxID})
	handlers["POST "+box+"/pause"] = recorded(func(*http.Request) (string, any) { return "pauses", api.Sandbox{} })
	handlers["DELETE "+box+"/tokens/{id}"] = recorded(func(r *http.Request) (string, any) { return "revokes " + r.PathValue("id"), nil })
	handlers["POST "+box+"/tokens"] = recorded(func(*http.Request) (string, any) {
		i.made++
		return fmt.Sprint("makes ", i.made), api.Token{ID: fmt.Sprint(i.made), Token: api.SecretValue(fmt.Sprint(theToken, i.made))}
	})
	server := httptest.NewServer(fakeAPI(handlers))
	t.Cleanup(server.Close)
	i.config = client.Config{Endpoint: server.URL, APIKey: theKey}
	return i
}

func (i *issuer) record() string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return strings.Join(i.did, ", ")
}

func TestTheEndOfAConfinedSessionKillsItsCommandAndRevokesItsToken(t *testing.T) {
	for _, end := range []string{"input", "signal"} {
		t.Run(end, func(t *testing.T) {
			started, killed, served := make(chan struct{}, 1), make(chan struct{}, 1), make(chan error, 1)
			appliance := newIssuer(t, endless(started, killed))
			in, toServer := io.Pipe()
			fromServer, out := io.Pipe()
			ctx, signal := context.WithCancel(t.Context())
			defer signal()
			go func() {
				defer out.Close()
				served <- Stdio{In: in, Out: out, Log: slog.New(slog.DiscardHandler), Config: appliance.config, Sandbox: "agent"}.Serve(ctx)
			}()
			s := open(t, &sdk.IOTransport{Reader: fromServer, Writer: toServer})
			succeed[sandboxView](s, "pause_sandbox", `{}`)
			go func() {
				_, _ = s.CallTool(t.Context(), &sdk.CallToolParams{Name: "run_command", Arguments: map[string]any{"command": "x"}})
			}()
			receive(t, "the start", started)
			if end == "signal" {
				signal()
			} else {
				check(t, toServer.Close())
			}
			receive(t, "the kill", killed)
			check(t, receive(t, "the end", served))
			equal(t, "calls", appliance.record(), "key makes 1, token1 pauses, key revokes 1")
		})
	}
}

func TestAWrongKeyEndsTheServerAtOnce(t *testing.T) {
	config := newIssuer(t, routes{}).config
	config.APIKey = "wrong"
	if err := (Stdio{Config: config}).Serve(t.Context()); !api.HasCode(err, api.CodeUnauthorized) {
		t.Errorf("got %v", err)
	}
}

func TestALeaseIsRenewed(t *testing.T) {
	appliance, now := newIssuer(t, routes{}), time.Now()
	key, err := client.New(appliance.config)
	check(t, err)
	// The issuer may have signed in by OIDC, which its tokens take the place of.
	config := appliance.config
	config.APIKey, config.OIDCTrust, config.OIDCToken = "", "team/trust", "a.b.c"
	l := &lease{issuer: key, config: config, sandbox: boxID, now: func() time.Time { return now }}
	for _, later := range []time.Duration{0, tokenLife/2 - time.Minute, 9 * tokenLife, tokenLife/2 + time.Minute} {
		now = now.Add(later)
		c, err := l.connect(t.Context())
		check(t, err)
		_, err = c.PauseSandbox(t.Context(), boxID)
		check(t, err)
	}
	check(t, l.end(t.Context()))
	equal(t, "calls", appliance.record(),
		"key makes 1, token1 pauses, token1 pauses, key makes 2, token2 pauses, key makes 3, token3 pauses, key revokes 2, key revokes 3")
}
