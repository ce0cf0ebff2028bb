package store

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
)

// body is a value in a column of JSON text.
type body struct{ pointer any }

func (b body) Value() (driver.Value, error) {
	encoded, err := json.Marshal(b.pointer)
	return string(encoded), err
}

func (b body) Scan(value any) error {
	encoded, ok := value.(string)
	if !ok {
		return fmt.Errorf("a body is stored as %T", value)
	}
	return json.Unmarshal([]byte(encoded), b.pointer)
}

// rewritten is a body that is read and then written back.
type rewritten interface {
	sql.Scanner
	driver.Valuer
}

func (s *Store) toRewrite(pointer any) rewritten {
	if s.shared {
		return &sharedBody{body: body{pointer}}
	}
	return body{pointer}
}

// sharedBody keeps what a newer release has written: the top-level fields that
// this one does not know, and all of those that it has not changed.
type sharedBody struct {
	body
	// known is as much of stored as this release would have written.
	stored, known string
}

func (b *sharedBody) Scan(value any) error {
	if err := b.body.Scan(value); err != nil {
		return err
	}
	known, err := json.Marshal(b.pointer)
	b.stored, b.known = value.(string), string(known)
	return err
}

func (b *sharedBody) Value() (driver.Value, error) {
	if b.stored == b.known {
		return b.body.Value()
	}
	encoded, err := json.Marshal(b.pointer)
	if err != nil {
		return nil, err
	}
	var stored, known, next map[string]json.RawMessage
	if err := errors.Join(json.Unmarshal([]byte(b.stored), &stored), json.Unmarshal([]byte(b.known), &known), json.Unmarshal(encoded, &next)); err != nil {
		return nil, err
	}
	for name, value := range stored {
		if bytes.Equal(known[name], next[name]) {
			next[name] = value
		}
	}
	return body{next}.Value()
}
