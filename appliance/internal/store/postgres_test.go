package store

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store/pgtest"
)

func insertPolicy(ctx context.Context, s *Store, name string) error {
	return s.Policies.Insert(ctx, &Policy{Object: NewObject(DefaultTeam, name)}, Claim{})
}

// agrees checks that a write of a policy happened if, and only if, it was said to.
func (f *fleet) agrees(name string, err error, happened bool) {
	f.t.Helper()
	if count := f.number(`SELECT COUNT(*) FROM egress_policies WHERE name = $1`, name); (count == 1) != happened || (err == nil) != happened || IsUnavailable(err) == happened {
		f.t.Errorf("%s: the write gave %v, and made %d rows", name, err, count)
	}
}

func TestAWriteSaysWhatBecameOfItsCommit(t *testing.T) {
	t.Parallel()
	f, ctx := onPostgres(t), t.Context()
	proxy := pgtest.NewProxy(t, f.source)
	s := join(t, proxy.URL)
	for name, fault := range map[string]pgtest.Fault{"reply": pgtest.DropReply, "request": pgtest.DropRequest} {
		proxy.Strike(fault)
		f.agrees(name, insertPolicy(ctx, s, name), fault == pgtest.DropReply)
		<-proxy.Struck

		// The same for a statement that is in no transaction of its caller's.
		proxy.Strike(fault)
		_, err := s.writer.ExecContext(ctx, `INSERT INTO egress_policies VALUES ($1, $2, $1, '{}', 0, 0)`, "lone-"+name, DefaultTeam)
		f.agrees("lone-"+name, err, fault == pgtest.DropReply)
		<-proxy.Struck
	}

	// It waits out an outage, though its caller has gone, and meanwhile other calls fail.
	call, cancel := context.WithCancel(ctx)
	result := make(chan error)
	proxy.StrikeAndGoDown(pgtest.DropReply)
	go func() { result <- insertPolicy(call, s, "waited") }()
	<-proxy.Struck
	cancel()
	f.agrees("meanwhile", insertPolicy(ctx, s, "meanwhile"), false)
	equal(t, "whether a read finds it unavailable", IsUnavailable(s.Ping(ctx)), true)
	proxy.Down.Store(false)
	f.agrees("waited", <-result, true)

	proxy.StrikeAndGoDown(pgtest.DropReply)
	go func() { result <- insertPolicy(ctx, s, "closed") }()
	<-proxy.Struck
	check(t, s.Close())
	if err := <-result; !errors.Is(err, ErrInDoubt) || IsUnavailable(err) {
		t.Errorf("a write that the store's end cut short gave %v", err)
	}
}

func TestAHostThatIsCutOffLetsGoOfItsRows(t *testing.T) {
	t.Parallel()
	f, ctx := onPostgres(t), t.Context()
	proxy := pgtest.NewProxy(t, f.source)
	s, result := join(t, proxy.URL), make(chan error)
	f.sandbox(DefaultTeam, "box", hire(t, f.a, "ann", api.RoleOperator))
	add := func(s *Store, n int64) (*Sandbox, error) {
		return s.Sandboxes.Update(ctx, DefaultTeam, "box", func(r *Sandbox) error { r.Epoch += n; return nil })
	}
	proxy.Strike(pgtest.Abandon)
	go func() { _, err := add(s, 10); result <- err }()
	<-proxy.Struck
	box, err := add(f.b, 1)
	check(t, err)
	equal(t, "the epoch", box.Epoch, 1)
	equal(t, "whether the abandoned write finds it unavailable", IsUnavailable(<-result), true)
}

func TestCallsIntoABlackHoleFailSoonHoweverManyQueue(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.URL(t))
	ctx, s := t.Context(), join(t, proxy.URL)
	check(t, errors.Join(insertPolicy(ctx, s, "before"), s.Ping(ctx), proxy.BlackHole()))
	began := time.Now()
	(&fleet{t: t}).race(60, func(_ *Store, i int) error {
		call := s.Ping
		if i%2 == 0 {
			call = func(ctx context.Context) error { return insertPolicy(ctx, s, "during") }
		}
		if err := call(ctx); !IsUnavailable(err) {
			return fmt.Errorf("it is not unavailable: %w", err)
		}
		return nil
	})
	if took := time.Since(began); took > 3*silenceLimit {
		t.Errorf("the calls took %v", took)
	}
}

func TestAStoreOutlastsItsServersCrash(t *testing.T) {
	t.Parallel()
	server := &pgtest.Server{}
	t.Cleanup(server.Close)
	check(t, server.Start())
	url, err := server.NewDatabase()
	check(t, err)
	proxy := pgtest.NewProxy(t, url)
	ctx, s, result := t.Context(), join(t, proxy.URL), make(chan error)
	proxy.StrikeAndGoDown(pgtest.Abandon)
	go func() { result <- insertPolicy(ctx, s, "lost") }()
	<-proxy.Struck
	server.Crash()
	check(t, server.Start())
	// This may be given the ID of the transaction that was lost.
	f := &fleet{t: t, a: join(t, url)}
	f.agrees("other", insertPolicy(ctx, f.a, "other"), true)
	proxy.Down.Store(false)
	f.agrees("lost", <-result, false)
	f.agrees("next", insertPolicy(ctx, s, "next"), true)
}

func TestOpeningFailsSoonAndKeepsThePasswordOut(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer silent.Close()
	_, place, _ := strings.Cut(pgtest.URL(t), "@")
	for _, c := range []struct {
		url, want   string
		unavailable bool
	}{
		{"postgres://ingle:hunter2@" + place, "password authentication failed", false},
		{"postgres://ingle:hunter2@" + silent.Addr().String() + "/db?sslmode=hunter2", "not valid", false},
		{"postgres://ingle:hunter2@" + silent.Addr().String() + "/db", "unavailable", true},
	} {
		began := time.Now()
		_, err := OpenPostgres(t.Context(), c.url)
		if failsWith(t, err, c.want); err != nil && strings.Contains(err.Error(), "hunter2") || IsUnavailable(err) != c.unavailable || time.Since(began) > 3*connectTimeout {
			t.Errorf("%s gave, after %v: %v", c.url, time.Since(began), err)
		}
	}
}

// A part of the password that was taken for something else would show in the errors of connecting.
func TestAPasswordThatIsNotEncodedIsTakenWholeOrRefused(t *testing.T) {
	for _, password := range []string{"12/hunter2", "a@hunter2", "a@hunter2/b", "a@hunter2?b=c", "12?a=hunter2", "12#hunter2", "hunter2%zz", "a@hunter2,b", "a hunter2"} {
		config, err := parseURL("postgres://ingle:" + password + "@127.0.0.1/db")
		if err == nil && (config.Password != password || config.Host != "127.0.0.1") || err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", password, err)
		}
	}
}
