package e2e

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestATokenIsLimitedToItsSandbox(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	before := must(a.Client.ListHosts(ctx))(t)[0]
	sb := a.Sandbox(t, api.SandboxSpec{})
	host := must(a.Client.ListHosts(ctx))(t)[0]
	equal(t, "the host's running sandboxes", host.RunningSandboxes, before.RunningSandboxes+1)
	equal(t, "its memory in use", host.MemoryMiB.Used, before.MemoryMiB.Used+int64(sb.MemoryMiB))
	equal(t, "its limit", *host.MemoryMiB.Limit, host.MemoryMiB.Total*3/2)

	holder := func(req api.TokenRequest) (*api.Token, *client.Client) {
		token := must(a.Client.CreateToken(ctx, sb.Name, req))(t)
		return token, must(client.New(client.Config{Endpoint: a.Endpoint, APIKey: string(token.Token), WrapTransport: harness.Conforming}))(t)
	}
	token, c := holder(api.TokenRequest{})
	equal(t, "a command", must(c.Exec(ctx, sb.Name, sh("hostname")))(t).Stdout, sb.Name+"\n")

	// Every route is closed to it on another sandbox, and these on its own.
	closed := regexp.MustCompile(`^(PATCH|DELETE) /v1/sandboxes/\{ref\}$|\{ref\}/(tokens|secrets|rollback|prepare)|^DELETE .*/previews/|^GET .*/tokens$`)
	equal(t, "whose it is", must(c.Caller(ctx))(t).SandboxID, sb.ID)
	for path, item := range must(openapi3.NewLoader().LoadFromData(api.OpenAPI))(t).Paths.Map() {
		for method, operation := range item.Operations() {
			refs := []string{"another"}
			if closed.MatchString(method + " " + path) {
				refs = append(refs, sb.ID)
			}
			for _, ref := range refs {
				req := must(http.NewRequest(method, a.Endpoint+regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, ref), strings.NewReader("{}")))(t)
				req.Header.Set("Authorization", "Bearer "+string(token.Token))
				res, err := http.DefaultClient.Do(req)
				check(t, err)
				body := must(io.ReadAll(res.Body))(t)
				check(t, res.Body.Close())
				if open := operation.Security != nil || path == "/v1/caller" || path == "/v1/ssh/host-key"; !open && res.StatusCode != http.StatusForbidden {
					t.Errorf("%s %s: got %d %s", method, req.URL.Path, res.StatusCode, body)
				}
			}
		}
	}

	refused(t, a.Client.RevokeToken(ctx, sb.ID, "not-an-id"), api.CodeInvalid, "token")
	endless := must(c.Start(ctx, sb.ID, api.StreamRequest{Command: api.Command{Command: "exec sleep 9999"}}))(t)
	check(t, a.Client.RevokeToken(ctx, sb.ID, token.ID))
	refused(t, errOf(endless.Wait(io.Discard, io.Discard)), api.CodeUnauthorized, "")
	harness.Eventually(t, "its command is killed", func() bool { return a.Sh(t, sb.ID, "pidof sleep || true") == "" })
	refused(t, errOf(c.GetSandbox(ctx, sb.ID)), api.CodeUnauthorized, "")
	_, brief := holder(api.TokenRequest{ExpiresInSeconds: 1})
	harness.Eventually(t, "a token expires", func() bool { return api.HasCode(errOf(brief.GetSandbox(ctx, sb.ID)), api.CodeUnauthorized) })
	refused(t, errOf(a.Client.CreateToken(ctx, sb.ID, api.TokenRequest{ExpiresInSeconds: api.MaxTokenSeconds + 1})), api.CodeInvalid, "expires_in_seconds")
	_, last := holder(api.TokenRequest{})
	check(t, a.Client.DeleteSandbox(ctx, sb.ID))
	refused(t, errOf(last.GetSandbox(ctx, sb.ID)), api.CodeUnauthorized, "")
}
