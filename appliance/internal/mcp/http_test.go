package mcp

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`
	runForEver = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"run_command","arguments":{"command":"x"},"_meta":{"progressToken":"p"}}}`
	cancelIt   = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
)

type reply struct {
	status int
	header http.Header
	body   io.ReadCloser
}

// post sends a message of the 2025 protocols. headers are names and values.
func post(t *testing.T, url, key, body string, headers ...string) reply {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	check(t, err)
	headers = append([]string{"Authorization", "Bearer " + key, "Content-Type", "application/json", "Accept", "application/json, text/event-stream"}, headers...)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	t.Cleanup(func() { _ = resp.Body.Close() })
	return reply{resp.StatusCode, resp.Header, resp.Body}
}

func TestGuards(t *testing.T) {
	url := mount(t, routes{"POST /mcp/other": answer("passed on")})
	for name, c := range map[string]struct {
		key, body string
		headers   []string
		status    int
		want      string
	}{
		"a key":                  {theKey, initialize, nil, 200, `"version":"1.2.3"`},
		"no key":                 {"", initialize, nil, 401, "Authorization: Bearer KEY"},
		"another scheme":         {"", initialize, []string{"Authorization", "Basic " + theKey}, 401, "unauthorized"},
		"a wrong key":            {"wrong", initialize, nil, 401, "unknown key"},
		"a session alone":        {"wrong", cancelIt, []string{headerSession, "s"}, 401, "unknown key"},
		"another host's session": {theKey, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, []string{headerSession, "s"}, 200, "run_command"},
		"another origin":         {theKey, initialize, []string{"Origin", "http://80-x.localhost"}, 403, "another origin"},
		"a null origin":          {theKey, initialize, []string{"Origin", "null"}, 403, "another origin"},
		"its own origin":         {theKey, initialize, []string{"Origin", strings.TrimSuffix(url, route)}, 200, "ingle"},
		"a proxy's host":         {theKey, initialize, []string{"Host", "ingle.example.com"}, 200, "ingle"},
		"a large body":           {theKey, initialize + strings.Repeat(" ", maxBodyBytes), nil, 413, "too_large"},
		"not JSON":               {theKey, "{", nil, 400, ""},
	} {
		got := post(t, url, c.key, c.body, c.headers...)
		body, err := io.ReadAll(got.body)
		check(t, err)
		if got.status != c.status || !strings.Contains(string(body), c.want) || (c.status == 401) != (got.header.Get("WWW-Authenticate") == "Bearer") {
			t.Errorf("%s: got %d %v %s", name, got.status, got.header, body)
		}
	}
	equal(t, "another path", post(t, url+"/other", theKey, "").status, http.StatusOK)
}

// endless is a command that prints "hello", and ends only when its caller leaves.
func endless(started, killed chan<- struct{}) routes {
	return routes{"POST " + box + "/exec/stream": func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		answer(api.StreamEvent{Type: api.EventStart}, api.StreamEvent{Type: api.EventStdout, Data: []byte("hello")})(w, r)
		_ = http.NewResponseController(w).Flush()
		started <- struct{}{}
		<-r.Context().Done()
		killed <- struct{}{}
	}}
}

// awaitProgress reads a stream up to its next notification of progress.
func awaitProgress(t *testing.T, stream *bufio.Scanner) {
	t.Helper()
	for stream.Scan() {
		if strings.Contains(stream.Text(), `"message":"5 bytes of output"`) {
			return
		}
	}
	t.Fatal("the call ended")
}

func TestOnlyItsOwnClientCancelsACall(t *testing.T) {
	t.Parallel()
	killed := make(chan struct{}, 1)
	url := mount(t, endless(make(chan struct{}, 1), killed))
	mine, other := post(t, url, theToken, initialize).header.Get(headerSession), post(t, url, theToken, initialize).header.Get(headerSession)
	stream := bufio.NewScanner(post(t, url, theToken, runForEver, headerSession, mine).body)
	awaitProgress(t, stream)

	post(t, url, theToken, cancelIt, headerSession, other)
	post(t, url, theToken, cancelIt)
	post(t, url, theToken+"2", cancelIt, headerSession, mine)
	awaitProgress(t, stream)

	equal(t, "status", post(t, url, theToken, cancelIt, headerSession, mine).status, http.StatusAccepted)
	receive(t, "the kill", killed)
}

func TestALostConnectionKillsTheCommand(t *testing.T) {
	t.Parallel()
	killed := make(chan struct{}, 1)
	check(t, post(t, mount(t, endless(make(chan struct{}, 1), killed)), theToken, runForEver).body.Close())
	receive(t, "the kill", killed)
}

func TestTheNewestProtocolCancelsACall(t *testing.T) {
	started, killed := make(chan struct{}, 1), make(chan struct{}, 1)
	s := dial(t, theToken, endless(started, killed))
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-started; cancel() }()
	if _, err := s.CallTool(ctx, &sdk.CallToolParams{Name: "run_command", Arguments: map[string]any{"command": "x"}}); err == nil {
		t.Error("the call succeeded")
	}
	receive(t, "the kill", killed)
}

func TestAPanicFailsOnlyItsRequest(t *testing.T) {
	var log strings.Builder
	handle := supervise(slog.New(slog.NewTextHandler(&log, nil)))(func(context.Context, string, sdk.Request) (sdk.Result, error) { panic("oops") })
	if _, err := handle(withCaller(t.Context(), "", nil), "tools/call", nil); err == nil || !strings.Contains(log.String(), "oops") {
		t.Errorf("got %v, and logged %s", err, &log)
	}
}
