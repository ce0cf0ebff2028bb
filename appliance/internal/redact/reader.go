package redact

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

// maxRead bounds how much of a stream is in memory.
const maxRead = 32 << 10

// reader redacts a stream. It holds back only bytes that could begin an echo,
// and drops those if the stream breaks.
type reader struct {
	matcher  *matcher
	from     io.Reader
	by       replacement
	messages *messages // nil unless the stream is made of them

	held  []byte
	ready bytes.Buffer
	err   error
}

func (m *matcher) reader(from io.Reader, by replacement) *reader {
	return &reader{matcher: m, from: from, by: by}
}

func (r *reader) Read(p []byte) (int, error) {
	for r.ready.Len() == 0 && r.err == nil && len(p) > 0 {
		r.fill(p[:min(len(p), maxRead)])
	}
	if r.ready.Len() == 0 {
		return 0, r.err
	}
	return r.ready.Read(p)
}

func (r *reader) fill(scratch []byte) {
	var n int
	n, r.err = r.from.Read(scratch)
	src := append(r.held, scratch[:n]...)
	clear(scratch[:n]) // it is the caller's

	settled := 0 // no echo goes on past this place in src
	if r.messages != nil {
		end, err := r.messages.lastEnd(src[len(r.held):])
		if end > 0 {
			settled = len(r.held) + end
		}
		if err != nil {
			src, r.err = src[:settled], err
		}
	}
	if r.err == io.EOF { //nolint:errorlint // a wrapped EOF is a stream that broke
		settled = len(src)
	}
	r.ready.Reset()
	out := r.matcher.whole(r.ready.AvailableBuffer(), src[:settled], r.by)
	out, held := r.matcher.scan(out, src[settled:], r.by)
	r.ready.Write(out)
	r.held = append(src[:0], held...)
}

// The flags that start a message of gRPC, gRPC-Web or Connect.
const (
	messageCompressed = 0x01
	messageFlags      = messageCompressed | 0x02 | 0x80 // the others mark the last message
)

// prefixSize is that of a message's flags and length.
const prefixSize = 5

var errCompressedMessages = errors.New("its gRPC messages are compressed, and not as gzip or deflate")

// messages follows a stream in which a byte of flags and four of length precede
// each message. The end of a message must not be held back: the next may come
// only once the guest has answered.
type messages struct {
	prefix []byte // so far
	left   uint32 // of the message, once its prefix is whole
	lost   bool   // the stream is not made of messages after all
}

// lastEnd takes the stream's next bytes, and returns the last place in them at
// which a message ends, or 0.
func (m *messages) lastEnd(next []byte) (end int, _ error) {
	for at := 0; at < len(next) && !m.lost; {
		if len(m.prefix) == prefixSize {
			n := min(int64(m.left), int64(len(next)-at))
			at, m.left = at+int(n), m.left-uint32(n)
		} else {
			m.prefix, at = append(m.prefix, next[at]), at+1
			switch flags := m.prefix[0]; {
			case flags&^messageFlags != 0:
				m.lost = true
			case flags&messageCompressed != 0:
				return end, errCompressedMessages
			case len(m.prefix) == prefixSize:
				m.left = binary.BigEndian.Uint32(m.prefix[1:])
			}
		}
		if len(m.prefix) == prefixSize && m.left == 0 {
			m.prefix, end = m.prefix[:0], at
		}
	}
	return end, nil
}

// readerFunc makes a function an io.Reader.
type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// lazily calls open at the first read, so that a slow body does not delay the
// response's header.
func lazily(open func() (io.Reader, error)) io.Reader {
	var (
		from io.Reader
		err  error
	)
	return readerFunc(func(p []byte) (int, error) {
		if from == nil && err == nil {
			from, err = open()
		}
		if err != nil {
			return 0, err
		}
		return from.Read(p)
	})
}
