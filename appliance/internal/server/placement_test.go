package server

import (
	"context"
	"net/http"
	"sync"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/peer/peertest"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const createSandbox = "POST /v1/sandboxes"

// creating has each host make sandboxes, and answer with their host's name. A
// host's hook runs around the insert.
func (f *fleetRig) creating(hooks hooks) {
	f.handle(func(s *server, h *peertest.Host, c call) error {
		return create(s, func(_ context.Context, _ store.Caller, spec api.SandboxSpec, claim store.Claim) (id string, err error) {
			insert := func() (err error) { id, err = f.insert(h, spec, claim); return err }
			if hook := hooks[h]; hook != nil {
				err = hook(insert)
			} else {
				err = insert()
			}
			return id, err
		}, func(c call, id string) (string, error) {
			return must(s.Router.Host(c.ctx, must(f.db.Sandboxes.Get(c.ctx, c.team, id)).HostID)).Name, nil
		})(c)
	})
}

type hooks = map[*peertest.Host]func(func() error) error

func refusing(refusal api.Error) func(func() error) error {
	return func(func() error) error { return &refusal }
}

func (f *fleetRig) made() int {
	found, _, err := f.db.FilterSandboxes(f.t.Context(), store.DefaultTeam, api.SandboxFilter{}, store.Page{Limit: 100})
	harness.Check(f.t, err)
	return len(found) - 1
}

func TestACreateGoesToTheFirstHostThatTakesIt(t *testing.T) {
	f := newFleetRig(t)
	full, away := refusing(api.Error{Code: api.CodeNoCapacity}), refusing(api.Error{Code: api.CodeUnavailable})
	for _, c := range []struct {
		hooks
		want string
	}{
		{nil, `201 "c"`},
		{hooks{f.c: full}, `201 "b"`},
		{hooks{f.c: away, f.b: full}, `201 "a"`},
		{hooks{f.c: full, f.b: refusing(api.Error{Code: api.CodeNoCapacity, Temporary: true}), f.a: full}, `"temporary":true`},
		{hooks{f.c: refusing(api.Error{Code: api.CodeQuotaExceeded})}, `429 {"error":{"code":"quota_exceeded"`},
	} {
		f.creating(c.hooks)
		harness.Contains(t, "answer", f.do(createSandbox, "{}"), c.want)
	}
	f.creating(nil)
	f.end(f.c)
	harness.Equal(t, "with the best host dead", f.do(createSandbox, "{}"), `201 "b"`)
	harness.Contains(t, "a bad body", f.do(createSandbox, `{"nam":1}`), "400 ", `"field":"nam"`)
	harness.Equal(t, "the trail", f.recorded(), "[201 201 201 429 429 201 400]")
	harness.Equal(t, "sandboxes", f.made(), 4)
}

func TestALostAnswerMakesNoSecondSandbox(t *testing.T) {
	f := newFleetRig(t)
	f.creating(hooks{f.c: func(insert func() error) error {
		harness.Check(t, insert())
		panic(http.ErrAbortHandler)
	}})
	harness.Equal(t, "with other hosts to try", f.do(createSandbox, "{}"), `201 "c"`)
	f.prefer(f.c)
	harness.Equal(t, "with none", f.do(createSandbox, "{}"), `201 "c"`)
	harness.Equal(t, "sandboxes", f.made(), 2)
}

func TestARepeatFindsItsSandboxWhereverItLands(t *testing.T) {
	f := newFleetRig(t)
	repeat := func(body string) string { return f.do(createSandbox, body, api.HeaderIdempotencyKey, "once") }
	arrived, proceed := make(chan struct{}), make(chan struct{})
	f.creating(hooks{f.c: func(insert func() error) error { close(arrived); <-proceed; return insert() }})
	var first sync.WaitGroup
	first.Go(func() { harness.Equal(t, "the call that was overtaken", repeat("{}"), `201 "b"`) })
	<-arrived
	f.prefer(f.b)
	harness.Equal(t, "its repeat", repeat("{}"), `201 "b"`)
	close(proceed)
	first.Wait()

	f.prefer()
	harness.Equal(t, "a repeat with no room anywhere", repeat("{}"), `201 "b"`)
	harness.Contains(t, "another request with the key", repeat(`{"name":"other"}`), "409 ")
	harness.Equal(t, "sandboxes", f.made(), 1)
}

func TestALostDatabaseInvitesARepeatOnlyIfNothingWasMade(t *testing.T) {
	f := newFleetRig(t)
	f.c.Peers.Close()
	_, lost := store.OpenPostgres(t.Context(), "postgres://ingle@"+f.c.Record().Address+"/ingle")
	f.prefer(f.a)
	f.handle(func(*server, *peertest.Host, call) error { return lost })
	harness.Contains(t, "before the insert", f.do(createSandbox, "{}"), `503 5 {"error":{"code":"unavailable","message":"the appliance cannot reach its database;`)
	const input = "POST " + box + "/commands/c/stdin"
	for line, want := range map[string]string{
		execBox: "500 ", "POST " + box + "/rollback": "500 ", input: "500 ", input + "?offset=0": "503 ", "POST " + box + "/pause": "503 ",
	} {
		harness.Contains(t, line, f.do(line, "{}"), want, "its database")
	}

	f.handle(func(s *server, h *peertest.Host, c call) error {
		return create(s, func(_ context.Context, _ store.Caller, spec api.SandboxSpec, claim store.Claim) (string, error) {
			return f.insert(h, spec, claim)
		}, func(call, string) (string, error) { return "", lost })(c)
	})
	harness.Contains(t, "after it", f.do(createSandbox, "{}"), "500 ", "was created")
	harness.Equal(t, "sandboxes", f.made(), 1)
}
