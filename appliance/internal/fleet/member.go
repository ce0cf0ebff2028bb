// Package fleet is a host's membership of its installation: its lease, what it
// knows of the other hosts, and the choice between them.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// restartGrace is how long a lease outlasts a stop, so that an upgrade fails nothing over.
const restartGrace = 2 * time.Minute

// Config is what a Member needs.
type Config struct {
	ID, Name string
	// Report is what the host says of itself, its load aside.
	Report store.HostReport
	// Lease is how long the other hosts wait for this one.
	Lease time.Duration
	Store *store.Store
	Log   *slog.Logger
}

// Member is this host. With a database that is not shared it is the only one,
// and holds its lease for good.
type Member struct {
	config Config
	lease  store.Lease
	known  roster

	standing atomic.Pointer[standing]
	load     atomic.Pointer[func() store.HostLoad]
	draining atomic.Bool
	steward  atomic.Bool

	superseded chan struct{}
	stop       context.CancelFunc
	renewing   sync.WaitGroup
}

// standing is the state of the lease. Its times are from uptime.
type standing struct {
	term int64
	// until is a quarter of the lease before any other host can find it lapsed.
	until time.Duration
	// steadySince is when renewals last began to go through without trouble.
	steadySince time.Duration
}

// uptime goes on while the host is suspended, as the database's clock does.
func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every supported kernel has it
	return time.Duration(now.Nano())
}

// Join records the host and takes its lease. From then on no sandbox is taken
// from it for as long as Term stays the same.
func Join(ctx context.Context, config Config) (*Member, error) {
	m := &Member{config: config, superseded: make(chan struct{}), stop: func() {}}
	if !m.Shared() {
		// Nothing reads the record but a later move to a fleet, so a full disk need not stop the start.
		if err := m.take(ctx); err != nil {
			config.Log.Warn("the host's record is out of date", "cause", err)
		}
		return m, nil
	}
	err := m.take(ctx)
	// A host that replaces another may find its name in use until that one's lease has lapsed.
	for deadline := uptime() + config.Lease; api.HasCode(err, api.CodeNameTaken) && uptime() < deadline && ctx.Err() == nil; err = m.take(ctx) {
		time.Sleep(m.beat() / 2)
	}
	if api.HasCode(err, api.CodeNameTaken) {
		return nil, fmt.Errorf("another running host is named %s; give this one its own --host-name", config.Name)
	}
	if err == nil {
		err = m.renew(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("join the fleet: %w", err)
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	m.stop = stop
	m.renewing.Go(func() { m.keepLease(life) })
	return m, nil
}

func (m *Member) take(ctx context.Context) (err error) {
	m.lease, err = m.config.Store.TakeLease(ctx, m.ID(), m.config.Name, m.report(), m.config.Lease)
	return err
}

// ID returns the host's ID.
func (m *Member) ID() string { return m.config.ID }

// Shared reports whether there may be other hosts.
func (m *Member) Shared() bool { return m.config.Store.Shared() }

// Draining reports whether the host is to move its sandboxes away.
func (m *Member) Draining() bool { return m.draining.Load() }

// Superseded is closed if another process joins as this host. The lease is then lost for good.
func (m *Member) Superseded() <-chan struct{} { return m.superseded }

// ReportLoad has the host take sandboxes, and say what load returns. load must not wait for anything.
func (m *Member) ReportLoad(ctx context.Context, load func() store.HostLoad) error {
	m.load.Store(&load)
	if !m.Shared() {
		return nil
	}
	_, err := m.config.Store.RenewLease(ctx, m.lease, m.report(), m.config.Lease)
	return err
}

func (m *Member) report() store.HostReport {
	report := m.config.Report
	if load := m.load.Load(); load != nil {
		report.HostLoad = (*load)()
	} else {
		report.Starting = true
	}
	return report
}

// Term returns zero while the lease may have lapsed. Otherwise it returns a
// number that stays the same for as long as the lease is held without a break.
func (m *Member) Term() int64 {
	if !m.Shared() {
		return 1
	}
	if s := m.standing.Load(); s != nil && uptime() < s.until {
		return s.term
	}
	return 0
}

// IsSteward reports whether this host does the work that any one could. Two may
// briefly both think so. After trouble with the database it waits a whole lease,
// in which the other hosts get to renew theirs.
func (m *Member) IsSteward() bool {
	if !m.Shared() {
		return true
	}
	s, now := m.standing.Load(), uptime()
	return m.steward.Load() && now < s.until-m.config.Lease/4 && now-s.steadySince >= m.config.Lease
}

func (m *Member) beat() time.Duration { return m.config.Lease / 6 }

func (m *Member) keepLease(life context.Context) {
	var failing bool
	for wait := m.beat(); ; {
		select {
		case <-life.Done():
			return
		case <-time.After(wait):
		}
		err := m.renew(life)
		switch {
		case errors.Is(err, store.ErrSuperseded):
			m.standing.Store(&standing{})
			close(m.superseded)
			return
		case err != nil && !failing && life.Err() == nil:
			m.config.Log.Warn("the host's lease cannot be renewed", "cause", err)
		case err == nil && failing:
			m.config.Log.Info("the host's lease is renewed again")
		}
		if failing, wait = err != nil, m.beat(); failing {
			wait /= 4
		}
	}
}

func (m *Member) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, m.config.Lease/3)
	defer cancel()
	sent := uptime()
	draining, err := m.config.Store.RenewLease(ctx, m.lease, m.report(), m.config.Lease)
	if err != nil {
		m.steward.Store(false)
		return err
	}
	now := uptime()
	next := standing{term: 1, until: sent + m.config.Lease*3/4, steadySince: now}
	if last := m.standing.Load(); last != nil {
		if next.term = last.term; now >= last.until {
			next.term++
		} else if now < last.until-m.config.Lease/4 {
			next.steadySince = last.steadySince
		}
	}
	m.standing.Store(&next)
	m.draining.Store(draining)
	steward, err := m.config.Store.Steward(ctx)
	m.steward.Store(err == nil && steward == m.ID())
	return nil
}

// Leave stops renewing the lease, and keeps it for the next start if it can.
// No guest may have egress any more.
func (m *Member) Leave() {
	m.stop()
	m.renewing.Wait()
	if !m.Shared() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), m.config.Lease/3)
	defer cancel()
	report := m.report()
	report.Stopped, report.Starting = true, false
	if _, err := m.config.Store.RenewLease(ctx, m.lease, report, max(restartGrace, m.config.Lease)); err != nil {
		m.config.Log.Warn("the host's lease is not kept for its next start", "cause", err)
	}
}
