package preview

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// lastWords is how long a visitor who is hung up on has to read why.
const lastWords = time.Second

// hangUpAfter ends the reads and writes of a visitor's request once ctx ends, so
// that one who has stalled is not waited for. The handler must call stop.
func hangUpAfter(ctx context.Context, w http.ResponseWriter) (stop func()) {
	done := make(chan struct{})
	prevent := context.AfterFunc(ctx, func() {
		defer close(done)
		visitor := http.NewResponseController(w)
		_ = visitor.SetReadDeadline(time.Now()) // these fail only if the visitor has left
		_ = visitor.SetWriteDeadline(time.Now().Add(lastWords))
	})
	return func() {
		if !prevent() {
			<-done
		}
	}
}

// upload is a request's body.
type upload struct {
	io.ReadCloser
	pending atomic.Bool
}

// duplex lets a guest answer while it still reads. Over HTTP/1, the server would
// otherwise discard some of the request's body at the response's first byte.
func duplex(w http.ResponseWriter, r *http.Request) *upload {
	body := &upload{ReadCloser: r.Body}
	if r.ProtoMajor == 1 && r.ContentLength != 0 {
		_ = http.NewResponseController(w).EnableFullDuplex() // every HTTP/1 response can
		body.pending.Store(true)
		r.Body = body
	}
	return body
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if err == io.EOF {
		u.pending.Store(false)
	}
	return n, err
}

// unfinished reports whether the connection has some of the body left, which
// must not be taken for the next request.
func (u *upload) unfinished() bool { return u.pending.Load() }
