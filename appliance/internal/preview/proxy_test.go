package preview

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
	"github.com/ingle-sh/ingle/appliance/internal/auth"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// rig is a Proxy with a private preview, whose guest is a server on loopback.
type rig struct {
	*Service
	t           *testing.T
	owner       store.Caller
	at          Place
	url, token  string
	front       *httptest.Server
	dialFailure error
	// beforeDial, if set, runs at the start of each dial.
	beforeDial func(context.Context)
}

func newRig(t *testing.T, pattern string, guest http.HandlerFunc) *rig {
	t.Helper()
	ctx := t.Context()
	db := harness.Must(store.Open(ctx, filepath.Join(t.TempDir(), "db")))(t)
	t.Cleanup(func() { harness.Check(t, db.Close()) })
	harness.Check(t, errors.Join(db.CreateInstallation(ctx, store.Installation{ID: "test"}), db.ReplaceFirstKey(ctx, "digest")))
	r := &rig{t: t, Service: &Service{Store: db, Site: harness.Must(ParseSite(pattern))(t)}, owner: *harness.Must(db.KeyHolder(ctx, "digest"))(t)}
	sb := &store.Sandbox{Object: store.NewObject(store.DefaultTeam, "web"), Owned: store.Owned{OwnerID: r.owner.ID}, HostID: harness.Must(db.OnlyHost(ctx))(t)}
	harness.Check(t, db.Sandboxes.Insert(ctx, sb, store.Claim{}))
	r.at = Place{Team: store.DefaultTeam, Sandbox: sb.Name, Port: 3000}
	r.url = r.put(api.PreviewSpec{})
	r.token = string(r.issue(r.owner, r.at).Token)

	server := httptest.NewServer(guest)
	t.Cleanup(server.Close)
	proxy := NewProxy(r.Service, func(ctx context.Context, _, _ string, _ int) (net.Conn, error) {
		if r.beforeDial != nil {
			r.beforeDial(ctx)
		}
		if r.dialFailure != nil {
			return nil, r.dialFailure
		}
		return net.Dial("tcp", server.Listener.Addr().String())
	}, slog.New(slog.DiscardHandler))
	r.front = httptest.NewServer(proxy.Mount(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the API") })))
	t.Cleanup(r.front.Close)
	return r
}

func (r *rig) put(spec api.PreviewSpec) string {
	return harness.Must(r.Put(r.t.Context(), r.owner, r.at, spec))(r.t).URL
}

func (r *rig) issue(caller store.Caller, at Place) api.PreviewToken {
	return harness.Must(r.IssueToken(r.t.Context(), caller, at, api.TokenRequest{}))(r.t)
}

func (r *rig) host() string { return r.url[strings.Index(r.url, "//")+2:] }

type answer struct {
	status int
	header http.Header
	body   string
}

// send makes a request such as "GET /path", with headers such as "Name: value".
func (r *rig) send(line string, headers ...string) answer {
	r.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	req := harness.Must(http.NewRequest(method, r.front.URL+target, nil))(r.t)
	req.Host = r.host()
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			req.Host = value
		} else {
			req.Header.Add(name, value)
		}
	}
	resp, err := r.front.Client().Transport.RoundTrip(req)
	harness.Check(r.t, err)
	defer resp.Body.Close()
	return answer{resp.StatusCode, resp.Header, string(harness.Must(io.ReadAll(resp.Body))(r.t))}
}

func echo(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintln(w, r.Host, r.RequestURI)
	_ = r.Header.Write(w)
}

func TestWhoGetsIn(t *testing.T) {
	r := newRig(t, "https://*.example.com", echo)
	other := Place{Team: r.at.Team, Sandbox: r.at.Sandbox, Port: 3001}
	harness.Must(r.Put(t.Context(), r.owner, other, api.PreviewSpec{}))(t)
	cookie, sibling := "Cookie: __Host-ingle_preview_token="+r.token, "Origin: https://evil.example.com"
	for _, c := range []struct {
		want    int
		line    string
		headers []string
	}{
		{401, "GET /", nil},
		{401, "GET /?ingle_preview_token=", nil},
		{401, "GET /", []string{"Ingle-Preview-Token: " + string(r.issue(r.owner, other).Token)}},
		{401, "GET /", []string{"Cookie: ingle_preview_token=" + r.token}},
		{404, "GET /", []string{"Host: 1" + r.host()}},
		{200, "POST /", []string{"Ingle-Preview-Token: " + r.token, sibling}},
		{200, "GET /?ingle_preview_token=" + r.token, nil},
		{200, "GET /", []string{cookie, "Host: " + strings.ToUpper(r.host()) + ".:8443"}},
		{200, "GET /", []string{"Cookie: __Host-ingle_preview_token=stale", cookie}},
		{200, "POST /", []string{cookie, "Sec-Fetch-Site: same-origin", "Origin: null"}},
		{200, "GET /", []string{cookie, "Origin: " + r.url}},
		{200, "GET /", []string{cookie, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate"}},
		{403, "POST /", []string{cookie, "Sec-Fetch-Site: same-site", "Sec-Fetch-Mode: navigate"}},
		{403, "GET /app.js", []string{cookie, "Sec-Fetch-Site: same-site", "Sec-Fetch-Mode: no-cors"}},
		{403, "GET /socket", []string{cookie, sibling}},
	} {
		if got := r.send(c.line, c.headers...); got.status != c.want || strings.Contains(got.body, r.token) {
			t.Errorf("%s %q: got %d, want %d and no token:\n%s", c.line, c.headers, got.status, c.want, got.body)
		}
	}
	for _, host := range []string{"example.com", "api.example.com", "0" + r.host(), "x." + r.host(), r.host() + ".org"} {
		harness.Equal(t, host, r.send("GET /", "Host: "+host).body, "the API")
	}
	r.put(api.PreviewSpec{Access: api.PreviewPublic})
	harness.Contains(t, "the API's path on a preview", r.send("GET /v1/sandboxes").body, r.host()+" /v1/sandboxes")
}

func TestALinkBecomesACookie(t *testing.T) {
	r := newRig(t, "https://*.example.com", echo)
	got := r.send("GET //evil.example/a%2Fb?z=1;y&ingle_preview_token="+r.token+"&a=%20", "Sec-Fetch-Mode: navigate")
	harness.Equal(t, "the status", got.status, http.StatusSeeOther)
	harness.Equal(t, "the location", got.header.Get("Location"), r.url+"//evil.example/a%2Fb?z=1;y&a=%20")
	harness.Contains(t, "the cookie", got.header.Get("Set-Cookie"), "__Host-ingle_preview_token="+r.token+"; Path=/; Max-Age=3", "HttpOnly; Secure; SameSite=Lax")
	framed := r.send("GET /?ingle_preview_token="+r.token, "Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: iframe")
	harness.Contains(t, "a frame's cookie", framed.header.Get("Set-Cookie"), "SameSite=None; Partitioned")
}

func TestTheGuestSeesNoCredentialOfOurs(t *testing.T) {
	r := newRig(t, "http://*.localhost:7070", echo)
	got := r.send("GET /a%2Fb?z=1;y&ingle_preview_token="+r.token, "Cookie: a=1; ingle_preview_token="+r.token+"; b=2",
		"Ingle-Preview-Token: "+r.token, "Authorization: Bearer ingle_key_ABC", "X-Forwarded-For: 203.0.113.9",
		"Referer: http://a.example/b.js?ingle_preview_token="+r.token+"&c").body
	got += r.send("GET /", "Ingle-Preview-Token: "+r.token, "Authorization: Bearer "+r.token, "X-API-Key: ingle_key_ABC", "X-Access-Token: ingle_token_ABC").body
	harness.Contains(t, "the request", got, r.host()+" /a%2Fb?z=1;y\n", "Cookie: a=1; b=2\r", "X-Forwarded-For: 127.0.0.1\r", "X-Forwarded-Proto: http\r", "/b.js?c\r")
	if strings.Contains(strings.ToLower(got), "ingle") {
		t.Errorf("the guest saw:\n%s", got)
	}
	harness.Contains(t, "its own login", r.send("GET /", "Ingle-Preview-Token: "+r.token, "Authorization: Bearer mine").body, "Bearer mine")
}

func TestAResponseStaysInItsOrigin(t *testing.T) {
	r := newRig(t, "https://*.example.com", func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Set-Cookie"] = []string{"a=1; dOmain =example.com; Path=/", "__Host-ingle_preview_token=x", "domain=2"}
		w.Header().Set("Clear-Site-Data", `"cookies"`)
		w.Header().Set("Cache-Control", "max-age=60")
	})
	got := r.send("GET /", "Ingle-Preview-Token: "+r.token).header
	harness.Equal(t, "the headers", fmt.Sprint(got["Set-Cookie"], got["Clear-Site-Data"], got["Cache-Control"]), "[a=1; Path=/ domain=2] [] [max-age=60 private]")
}

func TestRewritingTheHost(t *testing.T) {
	r := newRig(t, "https://*.example.com:443", func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Location", "http://"+req.Host+"/login")
		echo(w, req)
	})
	r.put(api.PreviewSpec{Access: api.PreviewPublic, RewriteHost: true})
	got := r.send("GET /", "Origin: "+r.url, "Referer: "+r.url+".evil.example/")
	harness.Contains(t, "the request", got.body, "localhost:3000 /\n", "Origin: http://localhost:3000\r", "Referer: "+r.url+".evil.example/")
	harness.Equal(t, "the location", got.header.Get("Location"), r.url+"/login")
}

func TestAVisitorIsToldLittle(t *testing.T) {
	r := newRig(t, "http://*.localhost", echo)
	for failure, want := range map[error]string{
		api.Errorf(api.CodePortClosed, "<b>"):              "502 Ingle: nothing in the sandbox is listening on port 3000",
		api.Errorf(api.CodeConflict, "over its budget"):    "503 Ingle: the sandbox cannot be woken",
		api.Errorf(api.CodeGuestFailed, "the console: .."): "503 Ingle: the sandbox cannot be woken",
		agent.ErrInterrupted:                               "503 Ingle: the sandbox was paused",
		errors.New("/var/lib/ingle"):                       "503 Ingle: the sandbox cannot be woken",
	} {
		r.dialFailure = failure
		got := r.send("GET /", "Ingle-Preview-Token: "+r.token)
		if text := fmt.Sprint(got.status, " ", got.body); !strings.HasPrefix(text, want) || strings.Contains(text, failure.Error()) {
			t.Errorf("%v: got %s", failure, text)
		}
	}
}

func TestARevocationEndsAnOpenWebSocket(t *testing.T) {
	r := newRig(t, "http://*.localhost", func(w http.ResponseWriter, req *http.Request) {
		if socket, err := websocket.Accept(w, req, nil); err == nil {
			conn := websocket.NetConn(context.Background(), socket, websocket.MessageText)
			_, _ = io.Copy(conn, conn)
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	socket, _, err := websocket.Dial(ctx, r.front.URL+"/?ingle_preview_token="+r.token, &websocket.DialOptions{Host: r.host()}) //nolint:bodyclose // the socket owns it
	harness.Check(t, err)
	harness.Check(t, socket.Write(ctx, websocket.MessageText, []byte("hi")))
	_, echoed, err := socket.Read(ctx)
	harness.Equal(t, "the echo", fmt.Sprint(string(echoed), err), "hi<nil>")
	harness.Check(t, r.RevokeTokens(ctx, r.at))
	if _, _, err := socket.Read(ctx); err == nil || ctx.Err() != nil {
		t.Errorf("the socket stayed open: %v", err)
	}
	harness.Equal(t, "the version", harness.Must(r.Get(ctx, r.at))(t).TokenVersion, 2)
}

func TestASandboxsTokenGivesNoMoreThanItHas(t *testing.T) {
	r, ctx := newRig(t, "http://*.localhost", echo), t.Context()
	parent := harness.Must(auth.IssueToken(ctx, r.Store, r.owner, r.at.Sandbox, api.TokenRequest{ExpiresInSeconds: 600}))(t)
	holder := harness.Must(auth.Authenticate(ctx, r.Store, string(parent.Token)))(t)
	for port, spec := range map[int]api.PreviewSpec{3000: {RewriteHost: true}, 3001: {Access: api.PreviewPublic}} {
		if _, err := r.Put(ctx, holder, Place{r.at.Team, r.at.Sandbox, port}, spec); !api.HasCode(err, api.CodeForbidden) {
			t.Errorf("%+v on %d: %v", spec, port, err)
		}
	}
	harness.Must(r.Put(ctx, holder, r.at, api.PreviewSpec{}))(t)
	child := r.issue(holder, r.at)
	harness.Equal(t, "its expiry", child.ExpiresAt, parent.ExpiresAt)
	harness.Equal(t, "before", r.send("GET /", "Ingle-Preview-Token: "+string(child.Token)).status, 200)
	harness.Check(t, auth.RevokeToken(ctx, r.Store, r.at.Team, r.at.Sandbox, parent.ID))
	harness.Equal(t, "after", r.send("GET /", "Ingle-Preview-Token: "+string(child.Token)).status, 401)

	brief := harness.Must(r.IssueToken(ctx, r.owner, r.at, api.TokenRequest{ExpiresInSeconds: 1}))(t)
	harness.Eventually(t, "a token expires", func() bool { return r.send("GET /", "Ingle-Preview-Token: "+string(brief.Token)).status == 401 })
	harness.Equal(t, "the live tokens", len(harness.Must(r.ListTokens(ctx, r.at, store.Page{Limit: 9}))(t).Items), 1)
}

func TestPreviewsAreLimitedAndPaged(t *testing.T) {
	r, ctx := newRig(t, "http://*.localhost", echo), t.Context()
	for port := 1; port <= api.MaxPreviews; port++ {
		if _, err := r.Put(ctx, r.owner, Place{r.at.Team, r.at.Sandbox, port}, api.PreviewSpec{}); (err != nil) != (port == api.MaxPreviews) {
			t.Fatalf("port %d: %v", port, err)
		}
	}
	r.put(api.PreviewSpec{Access: api.PreviewPublic})
	page := harness.Must(r.List(ctx, r.at.Team, r.at.Sandbox, store.Page{After: "9", Limit: 2}))(t)
	harness.Equal(t, "a page", fmt.Sprint(page.Items[0].Port, len(page.Items), " ", page.NextCursor), "10 2 11")
	if _, err := r.Put(ctx, r.owner, r.at, api.PreviewSpec{Access: "Public"}); !api.HasCode(err, api.CodeInvalid) {
		t.Errorf("a wrong access: %v", err)
	}
}

func TestBadSites(t *testing.T) {
	for _, pattern := range []string{
		"", "example.com", "https://example.com", "https://*.example.com/app", "https://*-p.example.com", "https://*.10.0.0.1",
		"https://*.example.com:65536", "https://*.example.com:0", "http://*.example.com", "http://*.notlocalhost",
	} {
		if site, err := ParseSite(pattern); err == nil {
			t.Errorf("%q gave %+v", pattern, site)
		}
	}
}
