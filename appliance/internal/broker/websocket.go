package broker

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
)

// upgrade completes a WebSocket handshake and relays until either side ends.
func (x *exchange) upgrade(out *http.Request, res *http.Response, redact *redactor) *refusal {
	up, ok := res.Body.(io.ReadWriteCloser)
	if !ok || !isWebSocket(out.Header) || !isWebSocket(res.Header) {
		return refuse(causeUpstream, "%s switched to a protocol that was not asked for", x.conn.host)
	}
	header := endToEnd(res.Header)
	if redact != nil {
		if len(header["Sec-Websocket-Extensions"]) > 0 {
			return refuse(causeUpstream, "%s chose a WebSocket extension that was not offered, which could hide an echo of the secret", x.conn.host)
		}
		redact.header(header)
	}
	header.Set("Connection", "Upgrade")
	header.Set("Upgrade", "websocket")

	x.start(res.StatusCode)
	guest, buffered, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		return refuse(causeProtocol, "a WebSocket needs HTTP/1.1")
	}
	x.hijacked = true
	defer guest.Close()
	defer x.conn.session.onDone(out.Context(), func() {
		hangUp(x.conn)
		hangUp(up)
	})()

	// From here on a failure of either side is just the end of the WebSocket.
	_, _ = buffered.WriteString("HTTP/1.1 101 Switching Protocols\r\n")
	_ = header.Write(buffered)
	_, _ = buffered.WriteString("\r\n")
	_ = buffered.Flush()

	var sending sync.WaitGroup
	sending.Go(func() {
		_, _ = io.Copy(countingWriter{up, &x.entry.sent}, buffered.Reader)
		hangUp(up)
	})
	toGuest := countingWriter{guest, &x.entry.received}
	if redact == nil {
		_, _ = io.Copy(toGuest, up)
	} else {
		err = redactFrames(toGuest, up, redact)
	}
	hangUp(guest)
	hangUp(up)
	sending.Wait()
	if errors.Is(err, errFrame) {
		return refuse(causeUpstream, "%s sent %v", x.conn.host, err)
	}
	return nil
}

type countingWriter struct {
	to    io.Writer
	total *atomic.Int64
}

func (c countingWriter) Write(p []byte) (int, error) {
	n, err := c.to.Write(p)
	c.total.Add(int64(n))
	return n, err
}

// The parts of a WebSocket frame's first two bytes (RFC 6455, section 5.2).
const (
	frameFinal    = 0x80
	frameReserved = 0x70
	frameOpcode   = 0x0f
	frameControl  = 0x08
	frameMasked   = 0x80

	maxShortPayload = 125 // also the most that a control frame holds
	length16        = 126
	length64        = 127
)

// maxFragment bounds how much of a frame is in memory.
const maxFragment = 64 << 10

var errFrame = errors.New("a WebSocket frame that is not valid")

// redactFrames copies a server's frames with their echoes replaced, until an
// error. A replacement changes a payload's length, so each frame is written
// anew, and a long one as several fragments.
func redactFrames(dst io.Writer, src io.Reader, redact *redactor) error {
	from := bufio.NewReader(src)
	var held, out []byte // held is the end of the message so far, if it could begin an echo
	buf := make([]byte, maxFragment)
	for {
		first, left, err := readFrameHeader(from)
		if err != nil {
			return err
		}
		for opcode, more := first&frameOpcode, true; more; opcode = 0 {
			part := buf[:min(left, maxFragment)]
			if _, err := io.ReadFull(from, part); err != nil {
				return err
			}
			left -= uint64(len(part))
			more = left > 0

			switch {
			case first&frameControl != 0:
				out = redact.whole(out[:0], part)
				out = out[:min(len(out), maxShortPayload)]
				opcode |= frameFinal
			case first&frameFinal != 0 && !more:
				out, held = redact.whole(out[:0], append(held, part...)), nil
				opcode |= frameFinal
			default:
				out, held = redact.scan(out[:0], append(held, part...))
				held = bytes.Clone(held)
			}
			if _, err := dst.Write(encodeFrame(opcode, out)); err != nil {
				return err
			}
		}
	}
}

// readFrameHeader returns a frame's first byte and the length of its payload.
// It refuses a frame whose payload is not plain to read.
func readFrameHeader(from io.Reader) (first byte, length uint64, _ error) {
	var head [2]byte
	if _, err := io.ReadFull(from, head[:]); err != nil {
		return 0, 0, err
	}
	first, length = head[0], uint64(head[1])
	if first&frameReserved != 0 || head[1]&frameMasked != 0 {
		return 0, 0, errFrame
	}
	if first&frameControl != 0 && (length > maxShortPayload || first&frameFinal == 0) {
		return 0, 0, errFrame
	}
	var (
		extended [8]byte
		err      error
	)
	switch length {
	case length16:
		_, err = io.ReadFull(from, extended[6:])
	case length64:
		_, err = io.ReadFull(from, extended[:])
	default:
		return first, length, nil
	}
	return first, binary.BigEndian.Uint64(extended[:]), err
}

func encodeFrame(first byte, payload []byte) []byte {
	frame := append(make([]byte, 0, 10+len(payload)), first)
	switch n := len(payload); {
	case n <= maxShortPayload:
		frame = append(frame, byte(n))
	case n <= math.MaxUint16:
		frame = binary.BigEndian.AppendUint16(append(frame, length16), uint16(n))
	default:
		frame = binary.BigEndian.AppendUint64(append(frame, length64), uint64(n))
	}
	return append(frame, payload...)
}
