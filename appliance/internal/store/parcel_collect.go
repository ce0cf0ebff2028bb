package store

import (
	"context"
	"database/sql"
	"slices"
)

// Horizon is one collection's view of a team: what has been claimed since a
// time may be in use by an upload, and none of the methods that take it removes that.
type Horizon struct {
	Team string
	at   int64
}

// BeginCollection ends the uploads whose pins have expired, and returns the way to each team's horizon.
func (s *Store) BeginCollection(ctx context.Context) (horizon func(team string) Horizon, err error) {
	var start int64
	err = s.write(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM parcels WHERE uploading AND pinned_until <= `+s.clock()); err != nil {
			return err
		}
		return tx.QueryRowContext(ctx, `INSERT INTO collections VALUES (1, `+s.clock()+` + 1) ON CONFLICT (id)
			DO UPDATE SET started_at = `+later("collections.started_at + 1", "excluded.started_at")+` RETURNING started_at`).Scan(&start)
	})
	if err != nil {
		return nil, err
	}
	oldest := map[string]int64{}
	err = each(ctx, s.reader, func(rows *sql.Rows) error {
		var team string
		var at int64
		err := rows.Scan(&team, &at)
		oldest[team] = at
		return err
	}, `SELECT team_id, MIN(started_at) FROM parcels WHERE uploading GROUP BY team_id`)
	return func(team string) Horizon {
		if at, ok := oldest[team]; ok {
			return Horizon{team, min(at, start)}
		}
		return Horizon{team, start}
	}, err
}

func (s *Store) texts(ctx context.Context, query string, args ...any) (found []string, err error) {
	err = each(ctx, s.reader, func(rows *sql.Rows) error {
		found = append(found, "")
		return rows.Scan(&found[len(found)-1])
	}, query, args...)
	return found, err
}

// IndexedTeams returns the teams that the bucket's index has anything of.
func (s *Store) IndexedTeams(ctx context.Context) ([]string, error) {
	return s.texts(ctx, `SELECT DISTINCT team_id FROM parcels UNION SELECT DISTINCT team_id FROM chunks UNION SELECT DISTINCT team_id FROM damaged_chunks`)
}

// IndexedParcels returns a team's parcels at one instant, each with whether its upload is complete.
func (s *Store) IndexedParcels(ctx context.Context, team string) (map[string]bool, error) {
	found := map[string]bool{}
	return found, each(ctx, s.reader, func(rows *sql.Rows) error {
		var id string
		var uploading bool
		err := rows.Scan(&id, &uploading)
		found[id] = !uploading
		return err
	}, `SELECT id, uploading FROM parcels WHERE team_id = $1`, team)
}

// UploadingParcels returns the IDs of a team's uploads in progress.
func (s *Store) UploadingParcels(ctx context.Context, team string) ([]string, error) {
	return s.texts(ctx, `SELECT id FROM parcels WHERE team_id = $1 AND uploading`, team)
}

// ForgetParcels takes parcels out of the index, unless they are pinned or claimed, and reports whether any went.
func (s *Store) ForgetParcels(ctx context.Context, h Horizon, ids []string) (some bool, err error) {
	for batch := range slices.Chunk(ids, chunkBatch) {
		where := among(new(clause).and("team_id = ? AND claimed_at < ? AND NOT uploading AND pinned_until <= "+s.clock(), h.Team, h.at), "id", batch)
		err := s.write(ctx, func(tx *sql.Tx) error {
			went, err := touches(tx.ExecContext(ctx, `DELETE FROM parcels WHERE id IN (SELECT id FROM parcels`+where.String()+` ORDER BY id`+s.locking()+`)`, where.args...))
			some = some || went
			return err
		})
		if err != nil {
			return false, err
		}
	}
	return some, nil
}

// ForgetChunks takes a team's chunks out of the index, and out of DamagedChunks, unless they are claimed or used.
func (s *Store) ForgetChunks(ctx context.Context, h Horizon, used func(Chunk) bool) error {
	for after := ""; ; {
		var page []Chunk
		err := each(ctx, s.reader, gather(&page), `SELECT address, sender_id FROM chunks WHERE team_id = $1 AND address > $2 AND claimed_at < $3
			ORDER BY address`+limitTo(chunkBatch), h.Team, after, h.at)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			return s.forgetDamage(ctx, h, used)
		}
		after = page[len(page)-1].Address
		if page = slices.DeleteFunc(page, used); len(page) == 0 {
			continue
		}
		where := among(new(clause).and("team_id = ? AND claimed_at < ?", h.Team, h.at), "address", addressesOf(page))
		err = s.write(ctx, func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, `DELETE FROM chunks WHERE team_id = $1 AND claimed_at < $2 AND address IN `+s.inOrder(where), where.args...)
			return err
		})
		if err != nil {
			return err
		}
	}
}

func (s *Store) forgetDamage(ctx context.Context, h Horizon, used func(Chunk) bool) error {
	var damaged []Chunk
	if err := each(ctx, s.reader, gather(&damaged), `SELECT address, sender_id FROM damaged_chunks WHERE team_id = $1 AND found_at < $2 ORDER BY address, sender_id`, h.Team, h.at); err != nil {
		return err
	}
	for batch := range slices.Chunk(slices.DeleteFunc(damaged, used), chunkBatch) {
		err := s.write(ctx, func(tx *sql.Tx) error {
			for _, c := range batch {
				if _, err := tx.ExecContext(ctx, `DELETE FROM damaged_chunks WHERE team_id = $1 AND address = $2 AND sender_id = $3`, h.Team, c.Address, c.Sender); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// IndexedChunks returns what the index has at the addresses of some chunks, and claims nothing.
func (s *Store) IndexedChunks(ctx context.Context, team string, chunks []Chunk) (found []Chunk, err error) {
	for batch := range slices.Chunk(addressesOf(chunks), chunkBatch) {
		where := among(new(clause).and("team_id = ?", team), "address", batch)
		if err := each(ctx, s.reader, gather(&found), `SELECT address, sender_id FROM chunks`+where.String(), where.args...); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func addressesOf(chunks []Chunk) []string {
	addresses := make([]string, len(chunks))
	for i, c := range chunks {
		addresses[i] = c.Address
	}
	return addresses
}
