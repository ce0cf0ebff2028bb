package store

import (
	"context"
	"database/sql"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/keyring"
)

// All of a database's sealed values are under one master key, and the broker
// CA's key says which. A process learns it from there, in the transaction that
// writes, so that no rotation can come between.

// CAKeyContext is the context that the broker CA's key is sealed for.
const CAKeyContext = "broker-ca"

// sealedPlaces lists every place that holds sealed values. A value that is not
// in one of them is lost at the next rotation.
func (s *Store) sealedPlaces() []sealedPlace {
	return []sealedPlace{
		caKeyPlace{},
		sealedIn(s.Secrets, func(r *Secret) []sealedValue { return []sealedValue{{&r.Sealed, "secret/" + r.ID}} }),
		sealedIn(s.Templates, func(r *Template) []sealedValue { return []sealedValue{{&r.SealedPassword, r.LoginContext()}} }),
	}
}

// LoginContext is the context that a template's registry password is sealed for.
func (t *Template) LoginContext() string { return "template/" + t.ID + "/registry-password" }

// sealedValue is a field of a record, and the context that it is sealed for.
type sealedValue struct {
	field   *[]byte
	context string
}

// visitor may replace a value, and says whether it did.
type visitor func(sealedValue) (changed bool, err error)

type sealedPlace interface {
	// visit shows each value to see, and stores what that changes.
	visit(ctx context.Context, tx *sql.Tx, see visitor) error
	// follow keeps the values of later writes under the database's key.
	follow(ring *keyring.Keyring)
}

// UseKeyring keeps all that is written from now on under the database's master
// key, even if it was sealed before a rotation. A write fails if ring cannot get
// that key. Call it once, before the store is shared.
func (s *Store) UseKeyring(ring *keyring.Keyring) {
	for _, place := range s.sealedPlaces() {
		place.follow(ring)
	}
}

// Rewrap puts every value under the master key with the given ID, all or
// nothing, and returns how many it moved. Nothing else in a record changes.
func (s *Store) Rewrap(ctx context.Context, ring *keyring.Keyring, keyID string) (moved int, err error) {
	move := moveTo(ring, keyID)
	err = s.visitSealed(ctx, func(v sealedValue) (bool, error) {
		changed, err := move(v)
		if changed {
			moved++
		}
		return changed, err
	})
	return moved, err
}

// CountSealed returns the number of values under each master key, by its ID.
func (s *Store) CountSealed(ctx context.Context) (map[string]int, error) {
	counts := map[string]int{}
	return counts, s.visitSealed(ctx, func(v sealedValue) (bool, error) {
		id, err := keyring.KeyID(*v.field)
		counts[id]++
		return false, err
	})
}

func (s *Store) visitSealed(ctx context.Context, see visitor) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		if err := s.take(ctx, tx, exclusively(masterKeyLock)); err != nil {
			return err
		}
		for _, place := range s.sealedPlaces() {
			if err := place.visit(ctx, tx, see); err != nil {
				return err
			}
		}
		return nil
	})
}

func moveTo(ring *keyring.Keyring, keyID string) visitor {
	return func(v sealedValue) (bool, error) {
		if id, err := keyring.KeyID(*v.field); err != nil || id == keyID {
			return false, err
		}
		moved, err := ring.Rewrap(*v.field, v.context, keyID)
		if err == nil {
			*v.field = moved
		}
		return err == nil, err
	}
}

// Scrub leaves no earlier version of any record in SQLite's files. It rewrites
// the database, and writers wait meanwhile.
//
// PostgreSQL can promise less. The room of the earlier versions of sealed values
// is freed, unless a transaction can still see them, but it is not overwritten,
// and they stay in the write-ahead log and in backups for as long as those are kept.
func (s *Store) Scrub(ctx context.Context) error {
	if s.shared {
		// It cannot be in a transaction, as all that the writer runs is.
		_, err := s.reader.ExecContext(ctx, `VACUUM installation, secrets, templates`)
		return err
	}
	// secure_delete clears what is deleted, but not the copies that stay behind
	// in a page when its rows are rearranged.
	if _, err := s.writer.ExecContext(ctx, `VACUUM`); err != nil {
		return err
	}
	var path string
	if err := s.writer.QueryRowContext(ctx, `SELECT file FROM pragma_database_list WHERE name = 'main'`).Scan(&path); err != nil {
		return err
	}
	defer reserveJournal(path + "-wal")
	// SQLite waits for readers and writers, but not for another checkpoint.
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		var busy, frames, copied int
		if err := s.writer.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &copied); err != nil || busy == 0 {
			return err
		}
	}
	return errors.New("another program keeps reading the database, so its journal cannot be emptied; stop that program and try again")
}

type caKeyPlace struct{}

// follow has nothing to do: the CA's key is written once, with the installation.
func (caKeyPlace) follow(*keyring.Keyring) {}

func (caKeyPlace) visit(ctx context.Context, tx *sql.Tx, see visitor) error {
	sealed, err := sealedCAKey(ctx, tx)
	if err != nil {
		return err
	}
	changed, err := see(sealedValue{&sealed, CAKeyContext})
	if err != nil {
		return fmt.Errorf("the broker's CA: %w", err)
	}
	if changed {
		_, err = tx.ExecContext(ctx, `UPDATE installation SET ca_key = $1`, base64.StdEncoding.EncodeToString(sealed))
	}
	return err
}

func sealedCAKey(ctx context.Context, tx *sql.Tx) ([]byte, error) {
	var encoded string
	if err := tx.QueryRowContext(ctx, `SELECT ca_key FROM installation`).Scan(&encoded); err != nil {
		return nil, fmt.Errorf("read the installation: %w", err)
	}
	return base64.StdEncoding.DecodeString(encoded)
}

// tablePlace is the sealed values in the bodies of a table's records.
type tablePlace[T any, R record[T]] struct {
	table  *Table[T, R]
	values func(R) []sealedValue
}

func sealedIn[T any, R record[T]](table *Table[T, R], values func(R) []sealedValue) sealedPlace {
	return tablePlace[T, R]{table, values}
}

func (p tablePlace[T, R]) visit(ctx context.Context, tx *sql.Tx, see visitor) error {
	found, err := p.table.hold(ctx, tx, new(clause), " ORDER BY id")
	if err != nil {
		return err
	}
	for _, h := range found {
		changed, err := p.visitRecord(h.record, see)
		if err == nil && changed {
			_, err = tx.ExecContext(ctx, "UPDATE "+p.table.name+" SET body = $1 WHERE id = $2", h.body, h.record.object().ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p tablePlace[T, R]) visitRecord(r R, see visitor) (changed bool, err error) {
	for _, v := range p.values(r) {
		if len(*v.field) == 0 {
			continue
		}
		replaced, err := see(v)
		if err != nil {
			return false, fmt.Errorf("%s %s: %w", p.table.noun, r.object().Name, err)
		}
		changed = changed || replaced
	}
	return changed, nil
}

func (p tablePlace[T, R]) follow(ring *keyring.Keyring) {
	p.table.reseal = func(ctx context.Context, tx *sql.Tx, r R) error {
		caKey, err := sealedCAKey(ctx, tx)
		if err != nil {
			return err
		}
		keyID, err := keyring.KeyID(caKey)
		if err == nil {
			_, err = p.visitRecord(r, moveTo(ring, keyID))
		}
		return err
	}
}
