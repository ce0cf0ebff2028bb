package protocol

import (
	"encoding/binary"
	"errors"
)

// A command's output is a log of frames: a kind, a 32-bit big-endian length
// and a payload. Offsets count the bytes of that log or, for a detached
// command, those of its stdout and stderr alone.
const (
	FrameStdout byte = 1
	FrameStderr byte = 2
	FrameExit   byte = 3 // an Exit in JSON
	FrameGap    byte = 4 // output was dropped, up to a 64-bit big-endian offset

	frameHeader = 5

	// MaxBatchBytes bounds one response of frames.
	MaxBatchBytes = 2 << 20
)

// Frame is one piece of a command's output.
type Frame struct {
	Kind    byte
	Payload []byte
}

// AppendFrame adds a frame to a log.
func AppendFrame(log []byte, kind byte, payload []byte) []byte {
	log = binary.BigEndian.AppendUint32(append(log, kind), uint32(len(payload)))
	return append(log, payload...)
}

// AppendGap adds a FrameGap that ends at an offset.
func AppendGap(log []byte, end int64) []byte {
	return AppendFrame(log, FrameGap, binary.BigEndian.AppendUint64(nil, uint64(end)))
}

// GapEnd returns the offset in a FrameGap, which is negative if it is malformed.
func (f Frame) GapEnd() int64 {
	if len(f.Payload) != 8 {
		return -1
	}
	return int64(binary.BigEndian.Uint64(f.Payload))
}

// ParseFrames splits a batch of whole frames. The payloads point into it.
func ParseFrames(batch []byte) ([]Frame, error) {
	var frames []Frame
	for len(batch) > 0 {
		if len(batch) < frameHeader {
			return nil, errors.New("a frame's header is cut short")
		}
		kind, size, rest := batch[0], int64(binary.BigEndian.Uint32(batch[1:])), batch[frameHeader:]
		if size > int64(len(rest)) {
			return nil, errors.New("a frame's payload is cut short")
		}
		frames = append(frames, Frame{Kind: kind, Payload: rest[:size]})
		batch = rest[size:]
	}
	return frames, nil
}
