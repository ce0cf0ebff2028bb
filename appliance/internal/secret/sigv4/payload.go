package sigv4

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
)

const payloadHeader = "X-Amz-Content-Sha256"

// What payloadHeader can hold in place of a hash.
const (
	unsignedPayload = "UNSIGNED-PAYLOAD"
	unsignedTrailer = "STREAMING-UNSIGNED-PAYLOAD-TRAILER"
	signedChunks    = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
	signedTrailer   = signedChunks + "-TRAILER"
)

// A body that has to be hashed waits in memory if it is short, and else on disk.
const (
	maxMemoryBytes = 256 << 10
	maxHashedBytes = 64 << 20
)

var (
	hashPattern = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)

	errBody    = errors.New("its body did not arrive in full")
	errTooLong = fmt.Errorf("its body is over the %d MiB that the broker hashes; send the body's SHA-256 in %s", maxHashedBytes>>20, payloadHeader)
	errSpool   = errors.New("the appliance could not keep its body in a temporary file; send the body's SHA-256 in " + payloadHeader)
)

func checkPayloadMode(header http.Header) error {
	mode := strings.Join(header[payloadHeader], ",")
	if strings.HasSuffix(mode, "-EVENTS") || strings.HasPrefix(header.Get("Content-Type"), "application/vnd.amazon.eventstream") {
		return errors.New("its body is a signed event stream, which the broker cannot sign again; use the operation that takes a whole request")
	}
	switch mode {
	case "", unsignedPayload, unsignedTrailer, signedChunks, signedTrailer:
		return nil
	}
	if !hashPattern.MatchString(mode) {
		return fmt.Errorf("its %s is neither a SHA-256 nor a payload mode of %s", payloadHeader, algorithm)
	}
	return nil
}

// Spooled returns the most of a body that signing can put on disk. length is
// negative if it is not known.
func Spooled(header http.Header, length int64) int64 {
	switch {
	case header.Get(payloadHeader) != "", length >= 0 && length < maxMemoryBytes:
		return 0
	case length < 0:
		return maxHashedBytes
	}
	return min(length, maxHashedBytes)
}

// hashBody returns the SHA-256 of out's body, which it replaces by a copy.
func hashBody(out *http.Request) (string, error) {
	hash := sha256.New()
	if out.ContentLength > maxHashedBytes {
		return "", errTooLong
	}
	if out.Body != nil {
		body, size, err := spool(io.TeeReader(out.Body, hash))
		if err != nil {
			return "", err
		}
		out.Body, out.ContentLength = body, size
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

func spool(from io.Reader) (_ io.ReadCloser, size int64, err error) {
	head, err := io.ReadAll(io.LimitReader(from, maxMemoryBytes))
	switch {
	case err != nil:
		return nil, 0, errBody
	case len(head) == 0:
		return http.NoBody, 0, nil
	case len(head) < maxMemoryBytes:
		return io.NopCloser(bytes.NewReader(head)), int64(len(head)), nil
	}
	file, err := os.CreateTemp("", "ingle-body-")
	if err != nil {
		return nil, 0, errSpool
	}
	defer func() {
		if err != nil {
			_ = file.Close() // its content is not wanted
		}
	}()
	if os.Remove(file.Name()) != nil {
		return nil, 0, errSpool
	}
	size, err = io.Copy(file, io.LimitReader(io.MultiReader(bytes.NewReader(head), from), maxHashedBytes+1))
	if _, ours := errors.AsType[*os.PathError](err); ours {
		return nil, 0, errSpool
	}
	if err != nil {
		return nil, 0, errBody
	}
	if size > maxHashedBytes {
		return nil, 0, errTooLong
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, 0, errSpool
	}
	return file, size, nil
}
