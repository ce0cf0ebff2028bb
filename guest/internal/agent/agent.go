// Package agent serves the appliance's requests inside a guest.
package agent

import (
	"bufio"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/ingle-sh/ingle/guest/earlyreply"
	"github.com/ingle-sh/ingle/guest/internal/identity"
	"github.com/ingle-sh/ingle/guest/internal/process"
	"github.com/ingle-sh/ingle/guest/internal/tree"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// haltGrace is how long processes get to end by themselves before a restart.
const haltGrace = 3 * time.Second

type agent struct {
	commands *process.Table
	reports  *reports

	layerMu sync.Mutex
	changes tree.Changes

	mu       sync.Mutex
	identity protocol.Identity
	written  protocol.Identity // what the files reflect
	conns    map[net.Conn]bool
}

type connKey struct{}

// Serve answers the appliance on an interface until that fails. layerDir is
// the overlay's upper directory in a build, and empty otherwise.
func Serve(iface, layerDir string) error {
	// No keep-alives: they would count as the guest's activity.
	config := net.ListenConfig{KeepAlive: -1, Control: func(_, _ string, raw syscall.RawConn) (err error) {
		return errors.Join(raw.Control(func(fd uintptr) { err = syscall.BindToDevice(int(fd), iface) }), err)
	}}
	listener, err := config.Listen(context.Background(), "tcp4", net.JoinHostPort(protocol.GuestIP, strconv.Itoa(protocol.AgentPort)))
	if err != nil {
		return err
	}
	reports := newReports(layerDir != "")
	a := &agent{commands: process.NewTable(reports.journal), reports: reports, changes: tree.Changes{Upper: layerDir}, conns: map[net.Conn]bool{}}
	server := &http.Server{
		Handler:   a.routes(),
		ConnState: a.track,
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, c)
		},
	}
	return server.Serve(gatewayOnly{listener})
}

// gatewayOnly refuses callers inside the guest.
type gatewayOnly struct{ net.Listener }

func (l gatewayOnly) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			// Returning would end init. A guest out of memory or files can recover.
			log.Print(err)
			time.Sleep(time.Second)
			continue
		}
		if conn.RemoteAddr().(*net.TCPAddr).IP.String() == protocol.GatewayIP {
			return conn, nil
		}
		_ = conn.Close()
	}
}

func (a *agent) track(conn net.Conn, state http.ConnState) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch state {
	case http.StateNew:
		a.conns[conn] = true
	case http.StateClosed:
		delete(a.conns, conn)
	}
}

// handler returns a value to send as JSON, a stream, a takeover, or nil for no body.
type handler func(r *http.Request) (any, error)

// stream is a response of any length. If it fails part-way the connection is
// cut, so that the part cannot pass for the whole.
type stream func(w io.Writer) error

func (a *agent) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"PUT /identity":               a.setIdentity,
		"PUT /clock":                  setClock,
		"POST /sync":                  flush,
		"POST /halt":                  a.halt,
		"GET /layer":                  a.layer,
		"PUT /layer":                  a.applyLayer,
		"DELETE /layer":               a.skipLayer,
		"GET /activity":               a.activity,
		"GET /journal":                a.reports.take,
		"GET /commands":               a.listCommands,
		"GET /commands/{id}":          a.describeCommand,
		"PUT /commands/{id}/terminal": a.resizeTerminal,
		"PUT /commands/{id}":          a.startCommand,
		"GET /commands/{id}/output":   a.commandOutput,
		"POST /commands/{id}/stdin":   a.commandStdin,
		"POST /commands/{id}/signal":  a.signalCommand,
		"DELETE /commands/{id}":       a.removeCommand,
		"GET /files":                  a.readFile,
		"PUT /files":                  a.writeFile,
		"DELETE /files":               a.deleteFile,
		"GET /files/stat":             a.statFile,
		"GET /directories":            a.listDirectory,
		"PUT /directories":            a.makeDirectory,
		"GET /directories/zip":        a.zipDirectory,
		"PUT /directories/tar":        a.unpackDirectory,
		"PUT /files/owned":            a.placeFile,
		"GET /ports/{port}":           a.connectPort,
		"PUT /symlinks":               a.makeSymlink,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if !a.authorized(r) {
				sendError(w, r, &protocol.Error{Code: protocol.CodeUnauthorized, Message: "wrong key"})
				return
			}
			result, err := handle(r)
			if err != nil {
				sendError(w, r, err)
				return
			}
			send(w, r, result)
		})
	}
	return mux
}

func (a *agent) authorized(r *http.Request) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.identity.Key == "" {
		return r.URL.Path == "/identity"
	}
	return slices.ContainsFunc(r.Header.Values(protocol.HeaderKey), func(key string) bool {
		return subtle.ConstantTimeCompare([]byte(key), []byte(a.identity.Key)) == 1
	})
}

// send drops write errors: they mean that the appliance is no longer listening.
func send(w http.ResponseWriter, r *http.Request, result any) {
	switch result := result.(type) {
	case nil:
	case takeover:
		result(w)
	case []byte:
		w.Header().Set("Content-Length", strconv.Itoa(len(result)))
		_, _ = w.Write(result)
	case stream:
		w.Header().Set("Content-Type", "application/octet-stream")
		sent := &startedWriter{Writer: w}
		buffered := bufio.NewWriterSize(sent, 256<<10)
		if err := result(buffered); err == nil {
			_ = buffered.Flush()
		} else if !sent.started {
			sendError(w, r, err)
		} else {
			panic(http.ErrAbortHandler)
		}
	default:
		if err := json.NewEncoder(w).Encode(result); err != nil {
			sendError(w, r, err)
		}
	}
}

type startedWriter struct {
	io.Writer
	started bool
}

func (w *startedWriter) Write(p []byte) (int, error) {
	w.started = true
	return w.Writer.Write(p)
}

func sendError(w http.ResponseWriter, r *http.Request, err error) {
	body, _ := json.Marshal(classify(err)) // strings always encode
	earlyreply.Send(w, r, http.StatusBadRequest, body)
}

func classify(err error) *protocol.Error {
	if known, ok := errors.AsType[*protocol.Error](err); ok {
		return known
	}
	result := &protocol.Error{Code: protocol.CodeFailed, Message: err.Error()}
	errno, _ := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		result.Code, result.Field = protocol.CodeNoFile, "path"
	case errno == syscall.ENOSPC:
		result.Code = protocol.CodeDiskFull
	case slices.Contains([]syscall.Errno{
		syscall.ENOTDIR, syscall.EISDIR, syscall.EEXIST, syscall.ELOOP, syscall.ENAMETOOLONG,
		syscall.EROFS, syscall.EPERM, syscall.EACCES, syscall.EBUSY, syscall.EINVAL, syscall.ENXIO,
	}, errno):
		result.Code, result.Field = protocol.CodeInvalid, "path"
	}
	return result
}

func (a *agent) setIdentity(r *http.Request) (any, error) {
	var id protocol.Identity
	if err := json.NewDecoder(r.Body).Decode(&id); err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := identity.SetKernel(id); err != nil {
		return nil, err
	}
	if id.Key != a.identity.Key {
		// Their other ends were left behind with an earlier VMM.
		for conn := range a.conns {
			if conn != r.Context().Value(connKey{}) {
				_ = conn.(*net.TCPConn).SetLinger(0)
				_ = conn.Close()
			}
		}
	}
	a.reports.follow(a.identity, id)
	a.identity = id

	// A guest with a full disk must still wake, so that it can be cleaned up.
	hello := protocol.Hello{Version: protocol.Version}
	if err := identity.SetFiles(a.written, id); err != nil {
		hello.Warning = err.Error()
	} else {
		a.written = id
	}
	return hello, nil
}

func (a *agent) defaults() protocol.Defaults {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.identity.Defaults
}

func setClock(r *http.Request) (any, error) {
	var now time.Time
	if err := json.NewDecoder(r.Body).Decode(&now); err != nil {
		return nil, err
	}
	return nil, identity.SetClock(now)
}

func flush(*http.Request) (any, error) {
	syscall.Sync()
	return nil, nil
}

func (a *agent) halt(r *http.Request) (any, error) {
	a.commands.EndAll(haltGrace)
	return flush(r)
}
