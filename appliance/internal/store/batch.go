package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Batch is entries that a host of a fleet writes in one transaction. Its JSON
// names, and those of an AuditEntry, are a stored format.
type Batch struct {
	ID string `json:"id"`
	// These are the arguments of AppendAudit.
	Audit    []*AuditEntry    `json:"audit,omitempty"`
	Receipts map[string]int64 `json:"receipts,omitempty"`
	// And these of AppendNetworkEvents.
	Network     map[EventLog][]api.NetworkEvent `json:"network,omitempty"`
	NetworkKept int64                           `json:"network_kept,omitempty"`
}

// MarshalText returns the name of a log in a Batch.
func (l EventLog) MarshalText() ([]byte, error) { return []byte(l.kind.owners + "/" + l.owner), nil }

// UnmarshalText undoes MarshalText.
func (l *EventLog) UnmarshalText(text []byte) error {
	for _, kind := range []*eventKind{sandboxEvents, secretEvents} {
		if owner, ok := strings.CutPrefix(string(text), kind.owners+"/"); ok {
			*l = EventLog{kind, owner}
			return nil
		}
	}
	return fmt.Errorf("%.80q names no network log", text)
}

// AppendBatch writes a batch, unless it is the last that the host wrote. So a
// host that tries each batch until it succeeds, and only then the next, writes
// it once even if the answer to a commit is lost. It returns when ctx ends, and
// does not change the batch.
func (s *Store) AppendBatch(ctx context.Context, host string, b Batch) error {
	err := s.appendBatch(ctx, host, b)
	if !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	// A database that was restored can lack a team, whose entries would hold up all that follow.
	known := map[string]bool{}
	err = each(ctx, s.reader, func(rows *sql.Rows) error {
		var id string
		err := rows.Scan(&id)
		known[id] = true
		return err
	}, `SELECT id FROM teams`)
	if err != nil {
		return err
	}
	b.Audit = slices.DeleteFunc(slices.Clone(b.Audit), func(e *AuditEntry) bool { return !known[e.TeamID] })
	return s.appendBatch(ctx, host, b)
}

func (s *Store) appendBatch(ctx context.Context, host string, b Batch) error {
	entries := make([]*AuditEntry, len(b.Audit))
	for i, e := range b.Audit {
		if entries[i] = new(*e); e.Network != nil {
			entries[i].Network = new(*e.Network)
		}
	}
	return s.writeOrGiveUp(ctx, func(tx *sql.Tx) error {
		err := tx.QueryRowContext(ctx, `INSERT INTO spools VALUES ($1, $2) ON CONFLICT (host_id) DO UPDATE SET batch_id = excluded.batch_id
			WHERE spools.batch_id <> excluded.batch_id RETURNING 1`, host, b.ID).Scan(new(int))
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		// The logs hold their owners' rows, which come before the trail's in the order of locks.
		if err == nil {
			err = s.appendNetworkEvents(ctx, tx, b.Network, b.NetworkKept)
		}
		if err == nil {
			err = s.appendAudit(ctx, tx, entries, b.Receipts)
		}
		return err
	})
}

// TrySaveDNSName is SaveDNSName that returns when ctx ends, whether or not it has saved.
func (s *Store) TrySaveDNSName(ctx context.Context, sandbox, name string, address netip.Addr) error {
	return s.execOrGiveUp(ctx, saveDNSName, sandbox, address.String(), name)
}

// SaveLateDNSNames is TrySaveDNSName for names that a host gave out a while ago.
// It does nothing, and returns false, if the sandbox is no longer that host's.
func (s *Store) SaveLateDNSNames(ctx context.Context, host, sandbox string, names map[netip.Addr]string) (saved bool, _ error) {
	err := s.writeOrGiveUp(ctx, func(tx *sql.Tx) error {
		err := tx.QueryRowContext(ctx, `SELECT 1 FROM sandboxes WHERE id = $1 AND host_id = $2`+s.locking(), sandbox, host).Scan(new(int))
		for address, name := range names {
			if err == nil {
				_, err = tx.ExecContext(ctx, saveDNSName, sandbox, address.String(), name)
			}
		}
		return err
	})
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}
