package agent

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/guest/protocol"
)

func fakeAgent(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	c := New(func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	}, []string{"key"})
	t.Cleanup(server.Close)
	t.Cleanup(c.Close)
	return c
}

func endless(w http.ResponseWriter, _ *http.Request) {
	for chunk := make([]byte, 1<<20); ; {
		if _, err := w.Write(chunk); err != nil {
			return
		}
	}
}

func TestAHostileAgentIsBounded(t *testing.T) {
	wait := func(c *Client) error {
		_, err := Command{ID: "c", Source: c.Source()}.Wait(t.Context(), io.Discard, io.Discard)
		return err
	}
	list := func(c *Client) error {
		_, err := c.ListDirectory(t.Context(), "/", "", 1)
		return err
	}
	listCommands := func(c *Client) error {
		_, err := c.ListCommands(t.Context(), "", 1)
		return err
	}
	follow := func(c *Client) error {
		output := Output{command: Command{ID: "c", Source: c.Source()}}
		_, err := output.Follow(t.Context(), func(api.StreamEvent) error { return nil })
		return err
	}
	identify := func(c *Client) error {
		_, err := c.Identify(t.Context(), protocol.Identity{})
		return err
	}
	says := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	for name, c := range map[string]struct {
		agent http.HandlerFunc
		call  func(*Client) error
	}{
		"endless output":       {endless, wait},
		"endless JSON":         {endless, list},
		"a huge frame":         {says(200, "\x01\xff\xff\xff\xffshort"), wait},
		"too many entries":     {says(200, "[{},{}]"), list},
		"too many commands":    {says(200, "[{},{}]"), listCommands},
		"an endless backlog":   {endless, follow},
		"a gap that goes back": {says(200, string(protocol.AppendGap(nil, 7))), follow},
		"a gap that overflows": {says(200, string(protocol.AppendGap(nil, 1<<63-1))), follow},
		"a redirect":           {says(302, ""), list},
		"a future protocol":    {says(200, `{"version":99}`), identify},
		"the appliance's code": {says(400, `{"code":"not_found","message":"\u001b[2J`+strings.Repeat("x", 9999)+`"}`), list},
	} {
		err := c.call(fakeAgent(t, c.agent))
		if !api.HasCode(err, api.CodeGuestFailed) || len(err.Error()) > 1100 || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%s: got %.200v", name, err)
		}
	}
}

func TestAListIsCountedBeforeItIsKept(t *testing.T) {
	entries := listing[protocol.FileInfo, api.FileInfo]{limit: 2, describe: describe}
	if err := json.Unmarshal([]byte("[{}"+strings.Repeat(",{}", 1000)+"]"), &entries); err == nil || len(entries.entries) > 2 {
		t.Errorf("kept %d entries, with error %v", len(entries.entries), err)
	}
}

func TestACommandsDescriptionIsBounded(t *testing.T) {
	got := describeCommand(protocol.CommandInfo{ID: strings.Repeat("\x1b", 9999), Args: strings.Repeat("a\x00", 1<<20), Exit: &protocol.Exit{Code: 257}})
	if len(got.ID) > 200 || len(got.Args) != maxArgs+1 || got.Args[maxArgs] != "..." || got.Exit.ExitCode != 1 {
		t.Errorf("got an ID of %d bytes, %d arguments and %+v", len(got.ID), len(got.Args), got.Exit)
	}
}

// answering is an agent with no sockets, for tests in made-up time.
func answering(answer func() []byte) *Client {
	return New(func(context.Context) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go func() {
			defer theirs.Close()
			if _, err := http.ReadRequest(bufio.NewReader(theirs)); err == nil {
				body := answer()
				fmt.Fprintf(theirs, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
			}
		}()
		return ours, nil
	}, []string{"key"})
}

type slowReader struct{}

func (slowReader) Write(p []byte) (int, error) {
	time.Sleep(time.Hour)
	return len(p), nil
}

func TestReadsAreNeitherTooFastNorTooSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int32
		c := answering(func() []byte {
			if reads.Add(1) <= 20 {
				return nil
			}
			return protocol.AppendFrame(protocol.AppendFrame(nil, protocol.FrameStdout, []byte("x")), protocol.FrameExit, []byte("{}"))
		})
		defer c.Close()
		start := time.Now()
		_, err := Command{ID: "c", Source: c.Source()}.Wait(t.Context(), slowReader{}, io.Discard)
		if waited := time.Since(start) - time.Hour; err != nil || waited < time.Second || reads.Load() < 21+12 {
			t.Errorf("20 empty answers took %s, and an hour over one batch %d more reads; error %v", waited, reads.Load()-21, err)
		}
	})
}

func TestOutputIsNeitherLostNorRepeatedWhenAConnectionBreaks(t *testing.T) {
	first := protocol.AppendFrame(nil, protocol.FrameStdout, []byte("one "))
	last := protocol.AppendFrame(protocol.AppendFrame(nil, protocol.FrameStdout, []byte("two")), protocol.FrameExit, []byte(`{"code":3}`))
	var calls atomic.Int32
	c := fakeAgent(t, func(w http.ResponseWriter, r *http.Request) {
		batch := map[string][]byte{"0": first, fmt.Sprint(len(first)): last}[r.URL.Query().Get("offset")]
		w.Header().Set("Content-Length", fmt.Sprint(len(batch)))
		if calls.Add(1)%2 == 1 {
			batch = batch[:len(batch)-1]
		}
		_, _ = w.Write(batch)
	})
	var out bytes.Buffer
	exit, err := Command{ID: "c", Source: c.Source()}.Wait(t.Context(), &out, &out)
	if err != nil || exit.Code != 3 || out.String() != "one two" {
		t.Errorf("got %q, %+v, %v", &out, exit, err)
	}

	c.Close()
	if err := c.Sync(t.Context()); !errors.Is(err, ErrInterrupted) {
		t.Errorf("a closed client gave %v", err)
	}
}
