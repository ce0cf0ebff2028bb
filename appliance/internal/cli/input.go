package cli

import (
	"context"
	"io"
)

// interruptible returns a reader of r that fails once ctx ends, even while r,
// a pipe or a terminal, blocks. A read of r that is blocked then is left to end
// with the process.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	out, in := io.Pipe()
	stop := context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(in, r)
		// Ctrl-C ends a pipeline's producer too; what it left is not the whole input.
		if err == nil {
			err = ctx.Err()
		}
		in.CloseWithError(err)
	}()
	return out
}

// contextReader fails between reads once its context has ended.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
