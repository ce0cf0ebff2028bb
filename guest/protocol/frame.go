package protocol

import (
	"encoding/binary"
	"errors"
)

// A command's output is a log of frames: a kind, a 32-bit big-endian length
// and a payload. Offsets count the bytes of that log.
const (
	FrameStdout byte = 1
	FrameStderr byte = 2
	FrameExit   byte = 3 // an Exit in JSON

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
