package fleet

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const streamPort = 7000

var toUpstream = &api.EgressRules{Allow: []api.EgressRule{{Host: harness.Service, Ports: []int{80, streamPort}}}}

// A beat is one thing that the upstream heard from a guest.
type beat struct {
	at time.Time
	// from is the address of the guest's host, which tells copies apart.
	from    netip.Addr
	counter string
	n       int
}

func (b beat) path() string { return fmt.Sprintf("/%s/%d", b.counter, b.n) }

// listener is an upstream that guests count to.
type listener struct {
	mu    sync.Mutex
	heard []beat
}

// listen answers each request with its time, and reads lines at streamPort.
func listen(t *testing.T) *listener {
	l := &listener{}
	harness.Serve(t, harness.Service, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, l.note(r.RemoteAddr, r.URL.Path).UnixNano())
	})
	streams := harness.Listen(t, streamPort)
	go func() {
		for conn, err := streams.Accept(); err == nil; conn, err = streams.Accept() {
			go l.read(conn)
		}
	}()
	return l
}

func (l *listener) read(conn net.Conn) {
	defer conn.Close()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		l.note(conn.RemoteAddr().String(), lines.Text())
	}
}

func (l *listener) note(remote, path string) time.Time {
	counter, number, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	n, _ := strconv.Atoi(number) // a stream has none
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.heard = append(l.heard, beat{now, netip.MustParseAddrPort(remote).Addr(), counter, n})
	return now
}

// count starts a process that counts in its memory. It tells the upstream each
// number, and adds the answer to the file "answers".
func (l *listener) count(t *testing.T, h *harness.Host, id, counter string) {
	t.Helper()
	l.start(t, h, id, counter, `n=0; while :; do n=$((n+1)); timeout 3 wget -qO- http://`+harness.Service+`/`+counter+`/$n >>answers; sync; sleep 0.3; done`)
}

// stream starts a process that keeps talking over one connection, and opens another if that ends.
func (l *listener) stream(t *testing.T, h *harness.Host, id, counter string) {
	t.Helper()
	l.start(t, h, id, counter, fmt.Sprintf(`while :; do while echo %s; do sleep 0.2; done | nc %s %d; sleep 0.2; done`, counter, harness.Service, streamPort))
}

func (l *listener) start(t *testing.T, h *harness.Host, id, counter, script string) {
	t.Helper()
	must(h.Client.DetachCommand(t.Context(), id, api.DetachRequest{StreamRequest: api.StreamRequest{Command: api.Command{Command: script}}}))(t)
	eventually(t, "the upstream hears "+counter, func() bool { return len(l.beats(counter)) >= 3 })
}

func (l *listener) beats(counters ...string) []beat {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.heard), func(b beat) bool { return !slices.Contains(counters, b.counter) })
}

// await returns the first beat of a counter that matches.
func (l *listener) await(t *testing.T, counter, what string, matches func(beat) bool) (found beat) {
	t.Helper()
	eventually(t, "the upstream hears "+counter+" "+what, func() bool {
		beats := l.beats(counter)
		i := slices.IndexFunc(beats, matches)
		if i >= 0 {
			found = beats[i]
		}
		return i >= 0
	})
	return found
}

func (l *listener) awaitAfter(t *testing.T, counter string, since time.Time) beat {
	t.Helper()
	return l.await(t, counter, "later", func(b beat) bool { return b.at.After(since) })
}

func (l *listener) awaitElsewhere(t *testing.T, counter string, h *harness.Host) beat {
	t.Helper()
	return l.await(t, counter, "from another host", func(b beat) bool { return b.from != h.Addr })
}

// handover returns the last beat from h and the first from elsewhere. It fails
// the test if the upstream ever heard from one host again after another.
func (l *listener) handover(t *testing.T, h *harness.Host, counters ...string) (last, first beat) {
	t.Helper()
	beats := l.beats(counters...)
	turns := slices.CompactFunc(slices.Clone(beats), func(a, b beat) bool { return a.from == b.from })
	if len(turns) != 2 || turns[0].from != h.Addr {
		t.Fatalf("the upstream did not hear host %s and then one other; the turns began with %v", h.Name, turns)
	}
	i := slices.Index(beats, turns[1])
	return beats[i-1], beats[i]
}

// assertNeverWentBack returns the counter's longest silence.
func (l *listener) assertNeverWentBack(t *testing.T, counter string) (longest time.Duration) {
	t.Helper()
	beats := l.beats(counter)
	for i, b := range beats[1:] {
		if longest = max(longest, b.at.Sub(beats[i].at)); b.n <= beats[i].n {
			t.Errorf("%s went from %d back to %d", counter, beats[i].n, b.n)
		}
	}
	return longest
}
