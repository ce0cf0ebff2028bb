package daemon

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/inprocess"
	"github.com/ingle-sh/ingle/appliance/internal/metrics"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func serving(t *testing.T, opts Options, hangups chan os.Signal) *servers {
	opts.Listen, opts.MetricsListen = "127.0.0.1:0", "127.0.0.1:0"
	s := serve(harness.Must(listen(opts, dataDir(t.TempDir())))(t), metrics.New("test"), hangups, slog.New(slog.DiscardHandler))
	t.Cleanup(s.close)
	return s
}

// get returns once the answer's header has come.
func get(t *testing.T, socket *socket, path string) *http.Response {
	t.Helper()
	resp, err := http.DefaultClient.Do(harness.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, socket.url()+path, nil))(t))
	harness.Check(t, err)
	return resp
}

func answerTo(t *testing.T, socket *socket, path string) string {
	t.Helper()
	resp := get(t, socket, path)
	defer resp.Body.Close()
	return resp.Status + " " + resp.Header.Get(api.HeaderInstallation) + " " + string(harness.Must(io.ReadAll(resp.Body))(t))
}

// hang answers with a header, and then nothing until its caller leaves.
func hang(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}

func TestReadinessSaysWhyNot(t *testing.T) {
	s := serving(t, Options{}, nil)
	if !slices.Contains(s.sockets.ports(), s.sockets.metrics.port()) {
		t.Error("guests are not kept from the metrics port")
	}
	ready := func(wants ...string) {
		t.Helper()
		for _, socket := range s.sockets.bound() {
			harness.Contains(t, "readiness", answerTo(t, socket, readyPath), wants...)
		}
	}
	ready("503", `"unavailable"`, "starting")
	var broken atomic.Bool
	s.open("ours", http.NotFoundHandler(), func(context.Context) error { return map[bool]error{true: errors.New("broken")}[broken.Load()] })
	ready(`200 OK ours {"status":"ready"}`)
	broken.Store(true)
	ready("503", "ours", "cannot read its database")
	s.shut()
	ready("503", "stopping")
	harness.Contains(t, "a new request", answerTo(t, s.sockets.all[0], "/mcp"), "503 Service Unavailable ours", "try again")
}

func TestAStopWaitsOnlyForWhatEndsByItself(t *testing.T) {
	for path, waits := range map[string]bool{
		"/v1/sandboxes/a?wait=30": true, "/v1/sandboxes/a/files?path=/a": true, "/files": true, "/v1/audit?follow=false": true,
		"/v1/audit?follow=true": false, "/v1/sandboxes/a/commands/b?wait=30": false, "/templates/a/builds/1/logs": false,
	} {
		s := serving(t, Options{}, nil)
		s.open("ours", http.HandlerFunc(hang), nil)
		resp := get(t, s.sockets.all[0], path)
		s.shut()
		if waits {
			brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			harness.Equal(t, "drained during "+path, s.drain(brief), false)
			cancel()
			_ = resp.Body.Close()
		}
		patient, cancel := context.WithTimeout(t.Context(), time.Minute)
		harness.Equal(t, "drained of "+path, s.drain(patient), true)
		cancel()
		_ = resp.Body.Close()
	}
}

func TestAnOfferOfHTTP2IsNoTunnel(t *testing.T) {
	for protocol, want := range map[string]bool{"h2c": false, "websocket": true} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/v1/sandboxes/a/files?path=/a", nil)
		r.Header.Set("Upgrade", protocol)
		harness.Equal(t, "endless with "+protocol, endless(r), want)
	}
}

func TestASecondSignalEndsTheGrace(t *testing.T) {
	ours := make(chan os.Signal, 1)
	signal.Notify(ours, syscall.SIGTERM)
	defer signal.Stop(ours)
	s := serving(t, Options{}, nil)
	s.open("ours", http.HandlerFunc(hang), nil)
	defer get(t, s.sockets.all[0], "/v1/slow").Body.Close()
	var ended atomic.Bool
	go func() { s.finishRequests(time.Hour); ended.Store(true) }()
	harness.Eventually(t, "the grace has ended", func() bool {
		harness.Check(t, syscall.Kill(os.Getpid(), syscall.SIGTERM))
		<-ours
		return ended.Load()
	})
}

func TestALineHasItsRequestsID(t *testing.T) {
	t.Cleanup(func() { log.SetOutput(os.Stderr) })
	outer := inprocess.WithOrigin(t.Context(), "outer")
	for want, ctx := range map[string]context.Context{
		`"msg":"m"}`:                      t.Context(),
		`"msg":"m","request_id":"outer"}`: outer,
		`"msg":"m","request_id":"inner","parent_request_id":"outer"}`: audit.WithCaller(outer, audit.Caller{RequestID: "inner"}),
	} {
		var out bytes.Buffer
		NewLogger(&out, LogOptions{Format: "json"}).InfoContext(ctx, "m")
		harness.Contains(t, "the line", out.String(), want)
	}
}

func TestSystemdIsNotifiedByTheApplianceAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	systemd := harness.Must(net.ListenPacket("unixgram", path))(t)
	defer systemd.Close()
	t.Setenv("NOTIFY_SOCKET", path)
	notifier(slog.Default())("READY=1")
	message := make([]byte, 100)
	n, _, err := systemd.ReadFrom(message)
	harness.Check(t, err)
	harness.Equal(t, "the message, and what children inherit", string(message[:n])+os.Getenv("NOTIFY_SOCKET"), "READY=1")
}
