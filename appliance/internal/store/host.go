package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Host is a host's record.
type Host struct {
	ID, Name string
	HostReport
	Draining, Removed bool
	// Live says that its lease had not lapsed when the record was read. The one
	// host of a database that is not shared is always live.
	Live   bool
	SeenAt time.Time
}

// HostReport is what a host says of itself. Its JSON names are a stored format.
type HostReport struct {
	// Address is where other hosts reach it.
	Address  string            `json:"address,omitempty"`
	Version  string            `json:"version"`
	Labels   map[string]string `json:"labels,omitempty"`
	VMM      VMM               `json:"vmm"`
	Emulated bool              `json:"emulated,omitempty"`
	// Listeners are its addresses and ports, which no host lets a guest reach.
	Listeners []netip.AddrPort `json:"listeners,omitempty"`
	// Stopped says that its appliance has stopped, and has kept the lease for its next
	// start. None of its guests then has egress. Starting lasts until it takes requests.
	Stopped  bool `json:"stopped,omitempty"`
	Starting bool `json:"starting,omitempty"`
	HostLoad
}

// HostLoad is the part of a report that changes while a host runs.
type HostLoad struct {
	VCPU      api.Capacity `json:"vcpu"`
	MemoryMiB api.Capacity `json:"memory_mib"`
	DiskMiB   api.Capacity `json:"disk_mib"`
	Running   int          `json:"running"`
	// Roots has the first characters of the digests of root images that it has.
	Roots []string `json:"roots,omitempty"`
	// Drained says that a drain has nothing left to do, and Message what holds one up.
	Drained bool   `json:"drained,omitempty"`
	Message string `json:"message,omitempty"`
}

// Serves reports whether the host can be expected to answer.
func (h *Host) Serves() bool { return h.Live && !h.Stopped && !h.Starting }

func (s *Store) hosts(ctx context.Context, q querier, where *clause, tail string) (found []*Host, err error) {
	err = each(ctx, q, func(rows *sql.Rows) error {
		h := &Host{}
		found = append(found, h)
		err := rows.Scan(&h.ID, &h.Name, body{&h.HostReport}, &h.Draining, &h.Removed, (*instant)(&h.SeenAt), &h.Live)
		h.Live = h.Live || !s.shared
		return err
	}, "SELECT id, name, body, draining, removed, seen_at, lease_until > "+s.clock()+" FROM hosts"+where.String()+tail, where.args...)
	return found, err
}

func (s *Store) findHost(ctx context.Context, q querier, where *clause, ref, tail string) (*Host, error) {
	found, err := s.hosts(ctx, q, where.naming(ref), tail)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, Missing("host", ref)
	}
	return found[0], nil
}

// attended selects the hosts that have both a lease and an appliance.
func (s *Store) attended() string {
	return "(lease_until > " + s.clock() + ` AND body NOT LIKE '%,"stopped":true%')`
}

func notRemoved() *clause { return new(clause).and("NOT removed") }

// Host returns a host that has not been removed.
func (s *Store) Host(ctx context.Context, ref string) (*Host, error) {
	return s.findHost(ctx, s.reader, notRemoved(), ref, "")
}

// PastOrPresentHost is Host that also finds a removed one.
func (s *Store) PastOrPresentHost(ctx context.Context, ref string) (*Host, error) {
	return s.findHost(ctx, s.reader, new(clause), ref, "")
}

// AllHosts returns the hosts that have not been removed, by name.
func (s *Store) AllHosts(ctx context.Context) ([]*Host, error) {
	return s.hosts(ctx, s.reader, notRemoved(), " ORDER BY name")
}

// Hosts returns a page of AllHosts.
func (s *Store) Hosts(ctx context.Context, page Page) ([]*Host, string, error) {
	found, err := s.hosts(ctx, s.reader, notRemoved().and("name > ?", page.After), " ORDER BY name"+limitTo(page.Limit+1))
	if err != nil || len(found) <= page.Limit {
		return found, "", err
	}
	return found[:page.Limit], found[page.Limit-1].Name, nil
}

// Lease is one process's right to act as a host.
type Lease struct {
	HostID string
	Token  int64
}

// ErrSuperseded means that another process has taken a host's lease, or a migration has ended it.
var ErrSuperseded = errors.New("this appliance has lost its place: another has joined as this host from a copy of its data directory, or the database now needs a newer release")

// TakeLease records a host, and gives its lease to the caller in place of any
// earlier process. A host that has the name, and is lost or stopped, is replaced.
func (s *Store) TakeLease(ctx context.Context, id, name string, report HostReport, length time.Duration) (Lease, error) {
	known, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return Lease{}, err
	}
	lease := Lease{HostID: id}
	err = s.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE hosts SET name = SUBSTR(name, 1, 54) || '-' || SUBSTR(id, 1, 8), lease_until = 0
			WHERE name = $1 AND id <> $2 AND NOT `+s.attended(), name, id)
		if err != nil {
			return err
		}
		err = tx.QueryRowContext(ctx, fmt.Sprintf(`INSERT INTO hosts (id, name, body, schema_known, token, created_at, seen_at, lease_until)
			VALUES ($1, $2, $3, $4, 1, %[1]s, %[1]s, %[1]s + $5) ON CONFLICT (id) DO UPDATE SET name = excluded.name, body = excluded.body,
			schema_known = excluded.schema_known, token = hosts.token + 1, seen_at = %[1]s, lease_until = %[1]s + $5, removed = FALSE RETURNING token`, s.clock()),
			id, name, body{&report}, len(known), length.Microseconds()).Scan(&lease.Token)
		return explainDuplicate(err, "host", name)
	})
	return lease, err
}

// RenewLease makes a lease last for length from now, even one that has lapsed,
// and reports whether the host is to be drained. It fails with ErrSuperseded.
func (s *Store) RenewLease(ctx context.Context, lease Lease, report HostReport, length time.Duration) (draining bool, err error) {
	err = s.leases.QueryRowContext(ctx, fmt.Sprintf(`UPDATE hosts SET body = $1, seen_at = %[1]s, lease_until = %[1]s + $2, removed = FALSE
		WHERE id = $3 AND token = $4 RETURNING draining`, s.clock()), body{&report}, length.Microseconds(), lease.HostID, lease.Token).Scan(&draining)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrSuperseded
	}
	return draining, err
}

// Steward returns the ID of the host that does the work which any one could: the first that serves.
func (s *Store) Steward(ctx context.Context) (id string, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT id FROM hosts WHERE `+s.attended()+` AND body NOT LIKE '%,"starting":true%' ORDER BY id LIMIT 1`).Scan(&id)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return id, err
}

// SetDraining starts or ends a host's drain.
func (s *Store) SetDraining(ctx context.Context, id string, draining bool) error {
	_, err := s.writer.ExecContext(ctx, `UPDATE hosts SET draining = $1 WHERE id = $2`, draining, id)
	return err
}

// RemoveHost gives a host up, if its lease has lapsed or its appliance has stopped.
func (s *Store) RemoveHost(ctx context.Context, id string) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		h, err := s.findHost(ctx, tx, notRemoved(), id, s.locking())
		if err != nil {
			return err
		}
		if h.Live && !h.Stopped {
			return api.Errorf(api.CodeConflict, "host %s is running; drain it and stop its appliance first", h.Name)
		}
		_, err = tx.ExecContext(ctx, `UPDATE hosts SET removed = TRUE, draining = FALSE, lease_until = 0 WHERE id = $1`, id)
		return err
	})
}
