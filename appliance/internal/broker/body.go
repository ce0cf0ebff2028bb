package broker

import (
	"io"
	"net/http"
	"sync/atomic"
)

// requestBody lends a guest's request body to the transport, which can hold it
// for longer than the exchange lasts.
type requestBody struct {
	from     io.Reader
	entry    *entry
	finished atomic.Bool // all of it was read
	closed   atomic.Bool
}

func (b *requestBody) Read(p []byte) (int, error) {
	if b.finished.Load() {
		return 0, io.EOF
	}
	if b.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := b.from.Read(p)
	b.entry.sent.Add(int64(n))
	if err == io.EOF {
		b.finished.Store(true)
	}
	return n, err
}

// Close leaves the guest's body open: closing that waits for the guest to send the rest.
func (b *requestBody) Close() error {
	b.closed.Store(true)
	return nil
}

// watchedBody notes why a request's body could not be read, which the transport
// would report as its own failure.
type watchedBody struct {
	io.ReadCloser
	failure atomic.Pointer[error]
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		b.failure.Store(&err)
	}
	return n, err
}
