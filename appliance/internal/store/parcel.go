package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Chunk names an object in the bucket. Its JSON names are a stored format.
type Chunk struct {
	// Address is a keyed digest of its content.
	Address string `json:"address"`
	// Sender is the parcel whose upload sent it, so that no name is used twice.
	Sender string `json:"sender"`
}

// SentChunk is a chunk with the size of its object.
type SentChunk struct {
	Chunk
	Bytes int64
}

// Pin is an upload's hold on its parcel, and on what it has claimed.
type Pin struct {
	ID, Team string
	// HasBase says that the chunks of the parcel that it builds on are held too.
	HasBase bool
	// stamp is what its claims are dated, which is not before any collection's horizon.
	stamp int64
}

// ErrPinExpired means that collection may have removed what an upload sent.
var ErrPinExpired = errors.New("the upload was out of touch with the database for too long, and must start again")

// chunkBatch is how many rows one statement takes.
const chunkBatch = 500

// later returns SQL for the greater of two values.
func later(a, b string) string {
	return fmt.Sprintf("CASE WHEN %[1]s > %[2]s THEN %[1]s ELSE %[2]s END", a, b)
}

// claimClock is clock, but never before the start of a collection, even if the clock is set back.
func (s *Store) claimClock() string {
	return "(SELECT MAX(t) FROM (SELECT " + s.clock() + " AS t UNION ALL SELECT started_at FROM collections) AS times)"
}

// among adds the condition that a column has one of some values, of which there must be one.
func among(c *clause, column string, values []string) *clause {
	args := make([]any, len(values))
	for i, v := range values {
		args[i] = v
	}
	marks := strings.Split(placeholders(len(c.args)+len(args)), ", ")[len(c.args):]
	c.terms, c.args = append(c.terms, column+" IN ("+strings.Join(marks, ", ")+")"), append(c.args, args...)
	return c
}

// inOrder returns a query for addresses that locks their rows in one order, so that batches cannot deadlock.
func (s *Store) inOrder(where *clause) string {
	return "(SELECT address FROM chunks" + where.String() + " ORDER BY address" + s.locking() + ")"
}

// PinParcel begins an upload, which may build on the parcel base.
func (s *Store) PinParcel(ctx context.Context, team, id, base string, length time.Duration) (*Pin, error) {
	pin := &Pin{ID: id, Team: team}
	err := s.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, fmt.Sprintf(`INSERT INTO parcels VALUES ($1, $2, TRUE, %s, 0, %s + $3)`, s.claimClock(), s.clock()), id, team, length.Microseconds())
		return err
	})
	if err != nil {
		return nil, err
	}
	// The stamp is taken after that commit, so a collection either sees the pin or began before the stamp.
	return pin, s.write(ctx, func(tx *sql.Tx) error {
		err := tx.QueryRowContext(ctx, `SELECT `+later("started_at", s.claimClock())+` FROM parcels WHERE id = $1`, id).Scan(&pin.stamp)
		if errors.Is(err, sql.ErrNoRows) {
			return ErrPinExpired
		}
		if err != nil || base == "" {
			return err
		}
		pin.HasBase, err = touches(tx.ExecContext(ctx, `UPDATE parcels SET claimed_at = `+later("claimed_at", "$1")+` WHERE id = $2 AND team_id = $3 AND NOT uploading`, pin.stamp, base, team))
		return err
	})
}

func touches(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// extendPin holds the pin's row until the commit.
func (s *Store) extendPin(ctx context.Context, tx *sql.Tx, pin *Pin, length time.Duration, uploading bool) error {
	held, err := touches(tx.ExecContext(ctx, `UPDATE parcels SET pinned_until = `+s.clock()+` + $1, uploading = $2 WHERE id = $3 AND uploading`, length.Microseconds(), uploading, pin.ID))
	if err == nil && !held {
		return ErrPinExpired
	}
	return err
}

// RenewPin makes a pin last for length from now. It fails with ErrPinExpired.
func (s *Store) RenewPin(ctx context.Context, pin *Pin, length time.Duration) error {
	return s.write(ctx, func(tx *sql.Tx) error { return s.extendPin(ctx, tx, pin, length, true) })
}

// CompleteParcel says that a parcel's manifest is in the bucket, and keeps the
// parcel for length or until ReleasePin. It fails with ErrPinExpired.
func (s *Store) CompleteParcel(ctx context.Context, pin *Pin, length time.Duration) error {
	return s.write(ctx, func(tx *sql.Tx) error { return s.extendPin(ctx, tx, pin, length, false) })
}

// ReleasePin ends an upload. A complete parcel outlasts the collections that have begun, since they may not have seen its record.
func (s *Store) ReleasePin(ctx context.Context, pin *Pin) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		return execAll(ctx, tx, pin.ID, `DELETE FROM parcels WHERE id = $1 AND uploading`,
			`UPDATE parcels SET pinned_until = 0, claimed_at = `+later("claimed_at", s.claimClock())+` WHERE id = $1`)
	})
}

// gather returns a scanner that appends rows of an address and a sender.
func gather(chunks *[]Chunk) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		var c Chunk
		err := rows.Scan(&c.Address, &c.Sender)
		*chunks = append(*chunks, c)
		return err
	}
}

// ClaimChunks returns the chunks that the bucket has at some addresses, and holds them for as long as the pin lasts.
func (s *Store) ClaimChunks(ctx context.Context, pin *Pin, addresses []string) (found []Chunk, err error) {
	for batch := range slices.Chunk(addresses, chunkBatch) {
		where := among((&clause{args: []any{pin.stamp}}).and("team_id = ?", pin.Team), "address", batch)
		err := s.write(ctx, func(tx *sql.Tx) error {
			return each(ctx, tx, gather(&found), `UPDATE chunks SET claimed_at = `+later("claimed_at", "$1")+
				` WHERE team_id = $2 AND address IN `+s.inOrder(where)+` RETURNING address, sender_id`, where.args...)
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// AddChunks indexes and claims chunks that a pin's upload has sent, and renews
// the pin. It returns the chunks to use, which are another upload's where that
// came first. It fails with ErrPinExpired.
func (s *Store) AddChunks(ctx context.Context, pin *Pin, sent []SentChunk, length time.Duration) (kept []Chunk, err error) {
	slices.SortFunc(sent, func(a, b SentChunk) int { return strings.Compare(a.Address, b.Address) })
	for batch := range slices.Chunk(sent, chunkBatch) {
		args, values := []any{pin.Team, pin.ID, pin.stamp}, make([]string, len(batch))
		for i, c := range batch {
			args = append(args, c.Address, c.Bytes)
			values[i] = fmt.Sprintf("($1, $%d, $2, $%d, $3)", len(args)-1, len(args))
		}
		err := s.write(ctx, func(tx *sql.Tx) error {
			if err := s.extendPin(ctx, tx, pin, length, true); err != nil {
				return err
			}
			return each(ctx, tx, gather(&kept), `INSERT INTO chunks VALUES `+strings.Join(values, ", ")+` ON CONFLICT (team_id, address)
				DO UPDATE SET claimed_at = `+later("chunks.claimed_at", "excluded.claimed_at")+` RETURNING address, sender_id`, args...)
		})
		if err != nil {
			return nil, err
		}
	}
	return kept, nil
}

// MarkDamaged takes chunks out of the index, and adds them to DamagedChunks.
func (s *Store) MarkDamaged(ctx context.Context, team string, chunks []Chunk) error {
	slices.SortFunc(chunks, func(a, b Chunk) int { return strings.Compare(a.Address, b.Address) })
	for batch := range slices.Chunk(chunks, chunkBatch) {
		args, values := []any{team}, make([]string, len(batch))
		for i, c := range batch {
			args = append(args, c.Address, c.Sender)
			values[i] = fmt.Sprintf("($1, $%d, $%d, %s)", len(args)-1, len(args), s.clock())
		}
		damaged := new(clause).and("team_id = ?", team).and("(address, sender_id) IN (SELECT address, sender_id FROM damaged_chunks WHERE team_id = $1)")
		err := s.write(ctx, func(tx *sql.Tx) error {
			if _, err := tx.ExecContext(ctx, `INSERT INTO damaged_chunks VALUES `+strings.Join(values, ", ")+` ON CONFLICT DO NOTHING`, args...); err != nil {
				return err
			}
			return execAll(ctx, tx, team, `DELETE FROM chunks WHERE team_id = $1 AND address IN `+s.inOrder(damaged))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// DamagedChunks returns the chunks of a team that no upload may use, though a manifest may name them.
func (s *Store) DamagedChunks(ctx context.Context, team string) (found []Chunk, err error) {
	err = each(ctx, s.reader, gather(&found), `SELECT address, sender_id FROM damaged_chunks WHERE team_id = $1`, team)
	return found, err
}

// CountChunks returns the number and the size of the chunks of all teams.
func (s *Store) CountChunks(ctx context.Context) (count, bytes int64, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT COUNT(*), CAST(COALESCE(SUM(bytes), 0) AS BIGINT) FROM chunks`).Scan(&count, &bytes)
	return count, bytes, err
}
