package store

import (
	"context"
	"database/sql"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

func (s *Sandbox) columns() []column {
	return slices.Concat(s.Object.columns(), s.ownerColumns(), s.storageColumns(), []column{
		{"failover", copied{s.Controls.Failover}}, {"host_id", &s.HostID}, {"epoch", &s.Epoch}, {"state", (*string)(&s.State)}, {"template_id", &s.TemplateID}, {"due_at", &s.DueAt},
		{"vcpu", copied{int64(s.Size.VCPU)}}, {"memory_mib", copied{int64(s.Size.MemoryMiB)}}, {"disk_mib", copied{int64(s.Size.DiskMiB)}},
	})
}

func (s *Secret) columns() []column {
	return slices.Concat(s.Object.columns(), s.ownerColumns(), []column{{"sandbox_id", &s.SandboxID}})
}

// InsertSandbox is Sandboxes.Insert that adds its inline secrets too, all or nothing.
func (s *Store) InsertSandbox(ctx context.Context, r *Sandbox, inline []*Secret, claim Claim) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		for _, secret := range inline {
			if err := s.Secrets.insert(ctx, tx, secret, Claim{}); err != nil {
				return err
			}
		}
		return s.Sandboxes.insert(ctx, tx, r, claim)
	})
}

// InlineSecrets returns the secrets that go with a sandbox.
func (s *Store) InlineSecrets(ctx context.Context, sandbox string) ([]*Secret, error) {
	return s.Secrets.query(ctx, s.reader, new(clause).and("sandbox_id = ?", sandbox), "")
}

// detach gives a copy of a record its own of what a write compares.
func (s *Sandbox) detach() { s.Metadata = maps.Clone(s.Metadata) }

func (s *Store) followSandbox(ctx context.Context, tx *sql.Tx, before, r *Sandbox) error {
	if before != nil {
		if err := bookUsage(ctx, tx, before, r); err != nil {
			return err
		}
		if err := endHandedTokens(ctx, tx, before, r); err != nil || maps.Equal(before.Metadata, r.Metadata) {
			return err
		}
		if err := execAll(ctx, tx, r.ID, `DELETE FROM sandbox_metadata WHERE sandbox_id = $1`); err != nil {
			return err
		}
	}
	var rows [][]any
	for name, value := range r.Metadata {
		rows = append(rows, []any{r.ID, name, value})
	}
	return s.insertRows(ctx, tx, "sandbox_metadata", rows)
}

// FilterSandboxes is Sandboxes.List with a filter, whose Template and Host are IDs.
func (s *Store) FilterSandboxes(ctx context.Context, team string, filter api.SandboxFilter, page Page) ([]*Sandbox, string, error) {
	where := s.Sandboxes.reachedBy(team, UserOf(ctx))
	if filter.State != "" {
		where.and("state = ?", string(filter.State))
	}
	if filter.Template != "" {
		where.and("template_id = ?", filter.Template)
	}
	if filter.Host != "" {
		where.and("host_id = ?", filter.Host)
	}
	if filter.NamePrefix != "" {
		where.and("SUBSTR(name, 1, ?) = ?", len(filter.NamePrefix), filter.NamePrefix)
	}
	for name, value := range filter.Metadata {
		where.and("EXISTS (SELECT 1 FROM sandbox_metadata m WHERE m.sandbox_id = sandboxes.id AND m.name = ? AND m.value = ?)", name, value)
	}
	return s.Sandboxes.list(ctx, where, page)
}

// ActiveSandboxes returns a host's sandboxes that are running or in the middle of a change.
func (s *Store) ActiveSandboxes(ctx context.Context, host string) ([]*Sandbox, error) {
	return s.Sandboxes.query(ctx, s.reader, onlyActive(new(clause).and("host_id = ?", host)), "")
}

func onlyActive(where *clause) *clause {
	return where.and("state NOT IN (?, ?, ?)", string(api.SandboxPaused), string(api.SandboxStopped), string(api.SandboxFailed))
}

// CountSandboxes returns how many sandboxes a host has.
func (s *Store) CountSandboxes(ctx context.Context, host string) (count int, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT COUNT(*) FROM sandboxes WHERE host_id = $1`, host).Scan(&count)
	return count, err
}

// DueSandboxes returns a host's sandboxes whose timers need looking at.
func (s *Store) DueSandboxes(ctx context.Context, host string, now time.Time) ([]*Sandbox, error) {
	return s.Sandboxes.query(ctx, s.reader, new(clause).and("host_id = ? AND due_at BETWEEN 1 AND ?", host, now.UnixMicro()), "")
}

// DNSNames returns the addresses that a sandbox has been given, by name.
func (s *Store) DNSNames(ctx context.Context, sandbox string) (map[string]netip.Addr, error) {
	names := map[string]netip.Addr{}
	err := each(ctx, s.reader, func(rows *sql.Rows) error {
		var name, address string
		err := rows.Scan(&name, &address)
		if err == nil {
			names[name], err = netip.ParseAddr(address)
		}
		return err
	}, `SELECT name, address FROM dns_names WHERE sandbox_id = $1`, sandbox)
	return names, err
}

const saveDNSName = `INSERT INTO dns_names VALUES ($1, $2, $3) ON CONFLICT (sandbox_id, address) DO UPDATE SET name = excluded.name`

// SaveDNSName records the name that an address now stands for.
func (s *Store) SaveDNSName(ctx context.Context, sandbox, name string, address netip.Addr) error {
	_, err := s.writer.ExecContext(ctx, saveDNSName, sandbox, address.String(), name)
	return err
}
