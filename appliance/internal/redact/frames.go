package redact

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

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

// ErrFrame is the error for a frame whose payload is not plain to read.
var ErrFrame = errors.New("a WebSocket frame that is not valid")

// Frames copies a server's frames with their echoes replaced, until an
// error. A replacement changes a payload's length, so each frame is written
// anew, and a long one as several fragments.
func (r *Redactor) Frames(dst io.Writer, src io.Reader) error {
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
				out = r.matcher.whole(out[:0], part, wholeStandIn)
				out = out[:min(len(out), maxShortPayload)]
				opcode |= frameFinal
			case first&frameFinal != 0 && !more:
				out, held = r.matcher.whole(out[:0], append(held, part...), wholeStandIn), nil
				opcode |= frameFinal
			default:
				out, held = r.matcher.scan(out[:0], append(held, part...), wholeStandIn)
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
		return 0, 0, ErrFrame
	}
	if first&frameControl != 0 && (length > maxShortPayload || first&frameFinal == 0) {
		return 0, 0, ErrFrame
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
