package store

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/ingle-sh/ingle/appliance/api"
)

// EventLog names one network log.
type EventLog struct {
	kind  *eventKind
	owner string
}

type eventKind struct{ table, column, owners string }

var (
	sandboxEvents = &eventKind{"network_events", "sandbox_id", "sandboxes"}
	secretEvents  = &eventKind{"secret_events", "secret_id", "secrets"}
)

// SandboxLog names a sandbox's log.
func SandboxLog(id string) EventLog { return EventLog{sandboxEvents, id} }

// SecretLog names a secret's log.
func SecretLog(id string) EventLog { return EventLog{secretEvents, id} }

// AppendNetworkEvents numbers and adds events, and keeps the newest of each
// log. The events of a deleted sandbox or secret are dropped.
func (s *Store) AppendNetworkEvents(ctx context.Context, events map[EventLog][]api.NetworkEvent, keep int64) error {
	return s.write(ctx, func(tx *sql.Tx) error { return s.appendNetworkEvents(ctx, tx, events, keep) })
}

func (s *Store) appendNetworkEvents(ctx context.Context, tx *sql.Tx, events map[EventLog][]api.NetworkEvent, keep int64) error {
	logs := slices.SortedFunc(maps.Keys(events), func(a, b EventLog) int {
		return cmp.Or(cmp.Compare(a.kind.owners, b.kind.owners), cmp.Compare(a.owner, b.owner))
	})
	for _, log := range logs {
		if err := s.appendEvents(ctx, tx, log, events[log], keep); err != nil {
			return err
		}
	}
	return nil
}

func (l EventLog) rows() string { return " FROM " + l.kind.table + " WHERE " + l.kind.column + " = $1" }

func (s *Store) appendEvents(ctx context.Context, tx *sql.Tx, l EventLog, batch []api.NetworkEvent, keep int64) error {
	// The owner's row keeps two hosts from giving out the same numbers.
	if err := s.holdRow(ctx, tx, l.kind.owners, l.owner); err != nil {
		return err
	}
	var exists bool
	var last int64
	err := tx.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM "+l.kind.owners+" WHERE id = $1), (SELECT COALESCE(MAX(id), 0)"+l.rows()+")", l.owner).Scan(&exists, &last)
	if err != nil || !exists {
		return err
	}
	var rows [][]any
	for _, event := range batch {
		last++
		event.ID = last
		rows = append(rows, []any{l.owner, last, body{&event}})
	}
	if err := s.insertRows(ctx, tx, l.kind.table, rows); err != nil || last <= keep {
		return err
	}
	_, err = tx.ExecContext(ctx, "DELETE"+l.rows()+" AND id <= $2", l.owner, last-keep)
	return err
}

// NetworkEvents returns a log's events with an ID below before, newest first.
func (s *Store) NetworkEvents(ctx context.Context, log EventLog, before int64, limit int) ([]api.NetworkEvent, error) {
	events := []api.NetworkEvent{}
	err := each(ctx, s.reader, func(rows *sql.Rows) error {
		events = append(events, api.NetworkEvent{})
		return rows.Scan(body{&events[len(events)-1]})
	}, "SELECT body"+log.rows()+" AND id < $2 ORDER BY id DESC LIMIT $3", log.owner, before, limit)
	return events, err
}
