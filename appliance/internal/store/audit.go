package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/ingle-sh/ingle/appliance/api"
)

// AuditRowBytes is about what an entry's columns and indexes take besides its body.
const AuditRowBytes = 500

// AuditEntry is an entry of a team's trail, and the room that it is charged to:
// a pool, and in that one of its sandbox's shares.
type AuditEntry struct {
	TeamID         string `json:"team_id"`
	Pool           string `json:"pool"`
	Share          string `json:"share"`
	api.AuditEvent `json:"event"`
}

// auditShare names the entries that are counted together.
type auditShare struct{ team, sandbox, pool, share string }

// auditGrowth is what a transaction adds to a share.
type auditGrowth struct {
	bytes  int64
	newest *AuditEntry
}

// AppendAudit numbers and adds entries. With them it records, by sandbox, how
// many batches of its journal the trail then has.
func (s *Store) AppendAudit(ctx context.Context, entries []*AuditEntry, receipts map[string]int64) error {
	return s.write(ctx, func(tx *sql.Tx) error { return s.appendAudit(ctx, tx, entries, receipts) })
}

func (s *Store) appendAudit(ctx context.Context, tx *sql.Tx, entries []*AuditEntry, receipts map[string]int64) error {
	if err := numberAudit(ctx, tx, entries); err != nil {
		return err
	}
	grown, err := s.insertAudit(ctx, tx, entries)
	if err != nil {
		return err
	}
	for key, growth := range grown {
		_, err := tx.ExecContext(ctx, `INSERT INTO audit_shares VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (team_id, sandbox_id, pool, share)
			DO UPDATE SET bytes = audit_shares.bytes + excluded.bytes, sandbox_name = excluded.sandbox_name, last_id = excluded.last_id`,
			key.team, key.sandbox, key.pool, key.share, growth.bytes, growth.newest.SandboxName, growth.newest.ID)
		if err == nil {
			err = chargePool(ctx, tx, key, growth.bytes)
		}
		if err != nil {
			return err
		}
	}
	for _, sandbox := range slices.Sorted(maps.Keys(receipts)) {
		_, err := tx.ExecContext(ctx, `INSERT INTO audit_receipts SELECT id, CAST($2 AS BIGINT) FROM sandboxes WHERE id = $1`+s.pinning()+`
			ON CONFLICT (sandbox_id) DO UPDATE SET batches = excluded.batches WHERE excluded.batches > audit_receipts.batches`, sandbox, receipts[sandbox])
		if err != nil {
			return err
		}
	}
	return nil
}

// numberAudit holds each team's row until the commit, so that IDs become visible
// in order. That row stands for the team's shares and its part of each pool too.
func numberAudit(ctx context.Context, tx *sql.Tx, entries []*AuditEntry) error {
	byTeam := map[string][]*AuditEntry{}
	for _, e := range entries {
		byTeam[e.TeamID] = append(byTeam[e.TeamID], e)
	}
	for _, team := range slices.Sorted(maps.Keys(byTeam)) {
		entries := byTeam[team]
		var last int64
		err := tx.QueryRowContext(ctx, `UPDATE teams SET last_audit_id = last_audit_id + $1 WHERE id = $2 RETURNING last_audit_id`, len(entries), team).Scan(&last)
		if err != nil {
			return err
		}
		for i, e := range entries {
			e.ID = last - int64(len(entries)-1-i)
		}
	}
	return nil
}

func (s *Store) insertAudit(ctx context.Context, tx *sql.Tx, entries []*AuditEntry) (map[auditShare]auditGrowth, error) {
	var rows [][]any
	grown := map[auditShare]auditGrowth{}
	for _, e := range entries {
		if e.Network != nil {
			e.Network.ID = e.ID
		}
		encoded, err := json.Marshal(e.AuditEvent)
		if err != nil {
			return nil, err
		}
		bytes := int64(len(encoded) + AuditRowBytes)
		rows = append(rows, []any{e.TeamID, e.ID, e.Time.UnixMicro(), e.SandboxID, e.Kind, e.Actor, e.Pool, e.Share, bytes, string(encoded)})
		key := auditShare{e.TeamID, e.SandboxID, e.Pool, e.Share}
		grown[key] = auditGrowth{grown[key].bytes + bytes, e}
	}
	return grown, s.insertRows(ctx, tx, "audit_events", rows)
}

func chargePool(ctx context.Context, tx *sql.Tx, key auditShare, bytes int64) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO audit_pools VALUES ($1, $2, $3) ON CONFLICT (pool, team_id) DO UPDATE SET bytes = audit_pools.bytes + excluded.bytes`,
		key.pool, key.team, bytes)
	return err
}

// AuditReceipt returns how many batches of a sandbox's journal the trail has.
func (s *Store) AuditReceipt(ctx context.Context, sandbox string) (batches int64, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT COALESCE(MAX(batches), 0) FROM audit_receipts WHERE sandbox_id = $1`, sandbox).Scan(&batches)
	return batches, err
}

// LastAuditID returns the ID of the newest entry that a team's trail has had.
func (s *Store) LastAuditID(ctx context.Context, team string) (id int64, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT last_audit_id FROM teams WHERE id = $1`, team).Scan(&id)
	return id, err
}

// AuditRange selects up to Limit entries whose IDs are above After and below Before.
type AuditRange struct {
	After, Before int64
	Limit         int
	NewestFirst   bool
}

// AuditEvents returns entries of a team's trail. The filter's Sandbox is an ID.
func (s *Store) AuditEvents(ctx context.Context, team string, filter api.AuditFilter, r AuditRange) ([]api.AuditEvent, error) {
	where := new(clause).and("team_id = ? AND id > ? AND id < ?", team, r.After, r.Before)
	if filter.Sandbox != "" {
		where.and("sandbox_id = ?", filter.Sandbox)
	}
	if len(filter.Kinds) > 0 {
		marks, kinds := "?", []any{filter.Kinds[0]}
		for _, kind := range filter.Kinds[1:] {
			marks, kinds = marks+", ?", append(kinds, kind)
		}
		where.and("kind IN ("+marks+")", kinds...)
	}
	if filter.Actor != "" {
		where.and("actor = ?", filter.Actor)
	}
	if !filter.Since.IsZero() {
		where.and("created_at >= ?", filter.Since.UnixMicro())
	}
	if !filter.Until.IsZero() {
		where.and("created_at < ?", filter.Until.UnixMicro())
	}
	order := " ORDER BY id"
	if r.NewestFirst {
		order += " DESC"
	}
	events := []api.AuditEvent{}
	err := each(ctx, s.reader, func(rows *sql.Rows) error {
		events = append(events, api.AuditEvent{})
		return rows.Scan(body{&events[len(events)-1]})
	}, "SELECT body FROM audit_events"+where.String()+order+limitTo(r.Limit), where.args...)
	return events, err
}

// SandboxNamed returns the ID and name of the sandbox that ref names, or empty
// strings. It reads less than Sandboxes.Get.
func (s *Store) SandboxNamed(ctx context.Context, team, ref string) (id, name string, err error) {
	where := s.Sandboxes.visibleTo(team).naming(ref)
	err = s.reader.QueryRowContext(ctx, "SELECT id, name FROM sandboxes"+where.String(), where.args...).Scan(&id, &name)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return id, name, err
}

// LastAudited returns the ID of the last sandbox that a team's trail has under a name, if any.
func (s *Store) LastAudited(ctx context.Context, team, name string) (id string, err error) {
	err = s.reader.QueryRowContext(ctx,
		`SELECT sandbox_id FROM audit_shares WHERE team_id = $1 AND sandbox_name = $2 ORDER BY last_id DESC LIMIT 1`, team, name).Scan(&id)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return id, err
}

func limitTo(rows int) string { return " LIMIT " + strconv.Itoa(rows) }
