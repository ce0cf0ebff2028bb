package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestPreviewsAndTunnelsReachTheGuestsLoopback(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	sb := a.Sandbox(t, api.SandboxSpec{})
	a.Sh(t, sb.ID, `echo hello >index.html; httpd -p 127.0.0.1:80; httpd -p [::1]:81; nc -ll -p 7 -e cat &
		nc -ll -p 8 -e sh -c 'echo; cat; echo $? >>/tmp/ends' &
		nc -ll -p 9 -e sh -c 'read line' &
		until [ $(netstat -ltn | grep -c ':[789] ') = 3 ]; do sleep 0.1; done`)
	ingle := func(args ...string) string {
		t.Helper()
		return strings.TrimSpace(string(must(a.CLI(t, append([]string{"preview"}, args...)...).Output())(t)))
	}
	visit := func(link string) string {
		status, body := a.Visit(t, link)
		return fmt.Sprint(status, " ", strings.TrimSpace(body))
	}

	contains(t, "a new preview", ingle("create", sb.Name, "80"), "private", "http://80-"+sb.ID+".localhost:")
	private, link := must(a.Client.GetPreview(ctx, sb.ID, 80))(t), ingle("link", sb.Name, "80")
	equal(t, "with a token", visit(link), "200 hello")
	equal(t, "on IPv6", visit(must(a.Client.PutPreview(ctx, sb.ID, 81, api.PreviewSpec{Access: api.PreviewPublic}))(t).URL), "200 hello")
	contains(t, "with no server", visit(must(a.Client.PutPreview(ctx, sb.ID, 82, api.PreviewSpec{Access: api.PreviewPublic}))(t).URL), "502", "listening on port 82")
	refused(t, errOf(a.Client.Dial(ctx, sb.ID, 82)), api.CodePortClosed, "")
	refused(t, errOf(a.Client.Dial(ctx, sb.ID, 49983)), api.CodeInvalid, "port")

	sent := make([]byte, 1<<20)
	rand.Read(sent)
	echo := must(a.Client.Dial(ctx, sb.ID, 7))(t)
	go func() {
		_, _ = echo.Write(sent)
		_ = echo.CloseWrite()
	}()
	equal(t, "an echo that ends with its input", bytes.Equal(must(io.ReadAll(echo))(t), sent), true)
	check(t, echo.Close())
	rude := must(a.Client.Dial(ctx, sb.ID, 9))(t)
	must(io.WriteString(rude, "read\nnever read"))(t)
	contains(t, "a server's reset", fmt.Sprint(errOf(io.ReadAll(rude))), "reset the connection")

	token := must(a.Client.CreateToken(ctx, sb.ID, api.TokenRequest{}))(t)
	held := must(must(client.New(client.Config{Endpoint: a.Endpoint, APIKey: string(token.Token)}))(t).Dial(ctx, sb.Name, 8))(t)
	must(held.Read(make([]byte, 1)))(t)
	check(t, a.Client.RevokeToken(ctx, sb.ID, token.ID))
	contains(t, "a tunnel whose token has ended", fmt.Sprint(errOf(io.ReadAll(held))), "revoked")

	open := must(a.Client.Dial(ctx, sb.ID, 8))(t)
	must(open.Read(make([]byte, 1)))(t)
	must(a.Client.PauseSandbox(ctx, sb.ID))(t)
	contains(t, "a tunnel across a pause", fmt.Sprint(errOf(io.ReadAll(open))), "paused")
	contains(t, "with no token", visit(private.URL), "401")
	equal(t, "the state after that", must(a.Client.GetSandbox(ctx, sb.ID))(t).State, api.SandboxPaused)
	equal(t, "a visit to a paused sandbox", visit(link), "200 hello")
	equal(t, "the guest's reads of the cut tunnels fail", a.Sh(t, sb.ID, `until [ "$(wc -l </tmp/ends)" = 2 ]; do sleep 0.1; done; cat /tmp/ends`), "1\n1")

	tokens := must(a.Client.ListPreviewTokens(ctx, sb.ID, 80))(t)
	contains(t, "its tokens", ingle("tokens", sb.Name, "80"), tokens[0].ID)
	ingle("revoke", sb.Name, "80", tokens[0].ID)
	contains(t, "with a revoked token", visit(link), "401")
	ingle("update", sb.Name, "80", "--access", "public")
	equal(t, "once public", visit(private.URL), "200 hello")
	ingle("revoke", sb.Name, "80", "--all")
	ingle("delete", sb.Name, "80")
	contains(t, "once deleted", visit(private.URL), "404")
	equal(t, "the rows of the list", strings.Count(ingle("list", sb.Name), "http://"), 2)
}

func TestThePreviewListenerServesNoAPI(t *testing.T) {
	const address = "127.0.0.1:7443"
	harness.Start(t, "--preview-listen", address)
	for _, path := range []string{"/health", "/v1/sandboxes", "/mcp", "/sandboxes"} {
		resp, err := http.Get("http://" + address + path)
		check(t, err)
		contains(t, path, string(must(io.ReadAll(resp.Body))(t)), "there is no preview")
		check(t, resp.Body.Close())
	}
}
