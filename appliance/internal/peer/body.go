package peer

import (
	"errors"
	"io"
	"sync"
)

var errRewound = errors.New("the request's body has gone to another host")

// body is a client's request body, which can be read again for as long as all
// that has been read of it is kept.
type body struct {
	source io.Reader
	keep   int
	// reading is held across a read of source, which a reader may still be in after a rewind.
	reading sync.Mutex

	mu      sync.Mutex
	current *bodyReader
	kept    []byte
	spilled bool
	err     error
}

// rewind returns a reader from the start, which ends all earlier ones, or nil if it is too late.
func (b *body) rewind() *bodyReader {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spilled {
		return nil
	}
	b.current = &bodyReader{body: b}
	return b.current
}

// ended returns the source's error, which is nil while it has more.
func (b *body) ended() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}

type bodyReader struct {
	*body
	offset int
}

func (r *bodyReader) Close() error { return nil }

func (r *bodyReader) Read(p []byte) (int, error) {
	r.reading.Lock()
	defer r.reading.Unlock()
	if n, err := r.replay(p); n > 0 || err != nil {
		return n, err
	}
	n, err := r.source.Read(p)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.offset, r.err = r.offset+n, err
	if r.spilled = r.spilled || r == r.current && r.offset > r.keep; r.spilled {
		r.kept = nil
	} else {
		r.kept = append(r.kept, p[:n]...)
	}
	return n, err
}

// replay returns nothing if the next bytes have to come from the source.
func (r *bodyReader) replay(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r != r.current:
		return 0, errRewound
	case r.offset >= len(r.kept):
		return 0, r.err
	}
	n := copy(p, r.kept[r.offset:])
	r.offset += n
	return n, nil
}
