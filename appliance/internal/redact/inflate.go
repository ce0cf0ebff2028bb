package redact

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
)

// The most that a compressed message may be, as it arrives and once decoded.
// Only the first is held in memory.
const (
	maxCompressedMessage = 4 << 20
	maxInflatedMessage   = 64 << 20
)

var errLongMessage = errors.New("a compressed gRPC message is too long")

func messageCodings(h http.Header) []string {
	return append(codings(h, "Grpc-Encoding"), codings(h, "Connect-Content-Encoding")...)
}

// inflate undoes the compression of the messages of res, whose body is b. Many
// servers answer in the coding of the request, whatever the caller accepts.
func inflate(res *http.Response, b *body) error {
	names := messageCodings(res.Header)
	if len(names) == 0 {
		return nil
	}
	d, ok := decoders[names[0]]
	if !ok || d.large || len(names) > 1 || kindOf(res.Header) != kindMessages {
		return errCompressedMessages
	}
	from, message := b.from, io.Reader(http.NoBody)
	b.from = readerFunc(func(p []byte) (int, error) {
		for {
			n, err := message.Read(p)
			if !errors.Is(err, io.EOF) {
				return n, err
			} else if n > 0 {
				return n, nil
			}
			if message, err = d.nextMessage(from); err != nil {
				message = failing(err)
				return 0, err
			}
		}
	})
	res.Header.Del("Grpc-Encoding")
	res.Header.Del("Connect-Content-Encoding")
	dropDigests(res.Header)
	setLength(res, -1)
	return nil
}

// nextMessage returns a message with its prefix, as it would be uncompressed.
func (d decoder) nextMessage(from io.Reader) (io.Reader, error) {
	prefix := make([]byte, prefixSize)
	if _, err := io.ReadFull(from, prefix); err != nil {
		return nil, err
	}
	length := int64(binary.BigEndian.Uint32(prefix[1:]))
	payload := exactly(io.LimitReader(from, length), length)
	if prefix[0]&messageCompressed != 0 {
		if length > maxCompressedMessage {
			return nil, errLongMessage
		}
		coded, err := io.ReadAll(payload)
		if err != nil {
			return nil, err
		}
		// It is decoded twice, since its length comes first.
		if length, err = io.Copy(io.Discard, io.LimitReader(d.reader(bytes.NewReader(coded)), maxInflatedMessage+1)); err != nil {
			return nil, err
		} else if length > maxInflatedMessage {
			return nil, errLongMessage
		}
		prefix[0] &^= messageCompressed
		binary.BigEndian.PutUint32(prefix[1:], uint32(length))
		payload = d.reader(bytes.NewReader(coded))
	}
	return io.MultiReader(bytes.NewReader(prefix), payload), nil
}
