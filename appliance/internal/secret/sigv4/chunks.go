package sigv4

import (
	"bufio"
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

const (
	// A chunk's signature comes before its data, so each is held whole.
	maxChunkBytes   = 1 << 20
	maxTrailerBytes = 4 << 10

	trailerSignature = "x-amz-trailer-signature:"
	signatureDigits  = 2 * sha256.Size
)

var (
	chunkPattern   = regexp.MustCompile(`^([0-9a-fA-F]{1,16});chunk-signature=[0-9a-fA-F]{64}\r\n$`)
	trailerPattern = regexp.MustCompile(`(?s)^(.*\n)?` + trailerSignature + ` ?([0-9a-fA-F]{64})[\r\n]*$`)

	errFraming = errors.New("its body is not in signed aws-chunked form")
)

// chunks is an aws-chunked body with each signature made again. No length changes.
type chunks struct {
	io.Closer
	signing
	from    *bufio.Reader
	signer  *v4.StreamSigner
	trailed bool

	ready bytes.Buffer
	err   error // what follows ready
}

func newChunks(body io.ReadCloser, g signing, seed []byte, payload string) *chunks {
	return &chunks{
		Closer: body, signing: g, from: bufio.NewReader(body), trailed: payload == signedTrailer,
		signer: v4.NewStreamSigner(g.keys.credentials, g.service, g.region, seed),
	}
}

func (c *chunks) Read(p []byte) (int, error) {
	if c.ready.Len() == 0 && c.err == nil {
		c.ready.Reset()
		if c.err = c.next(); c.err != nil && !errors.Is(c.err, io.EOF) {
			c.ready.Reset()
		}
	}
	if c.ready.Len() == 0 {
		return 0, c.err
	}
	return c.ready.Read(p)
}

// next puts one chunk into ready. It returns io.EOF with the last.
func (c *chunks) next() error {
	line, err := c.from.ReadSlice('\n')
	match := chunkPattern.FindSubmatch(line)
	if err != nil || match == nil {
		return errFraming
	}
	size, err := strconv.ParseInt(string(match[1]), 16, 64)
	if err != nil || size > maxChunkBytes {
		return fmt.Errorf("its body has a signed chunk of over %d MiB; send smaller chunks, or an unsigned payload", maxChunkBytes>>20)
	}
	start, _ := c.ready.Write(line)
	if size > 0 {
		if _, err := io.CopyN(&c.ready, c.from, size+2); err != nil || !bytes.HasSuffix(c.ready.Bytes(), []byte("\r\n")) {
			return errFraming
		}
	}
	chunk := c.ready.Bytes()
	// An S3 chunk is signed as an event with no headers is.
	signature, err := c.signer.GetSignature(context.Background(), nil, chunk[start:][:size], c.now)
	if err != nil {
		return fmt.Errorf("sign a chunk: %w", err)
	}
	copy(chunk[start-2-signatureDigits:], fmt.Sprintf("%x", signature))
	if size > 0 {
		return nil
	}
	return c.finish(signature)
}

// finish adds what follows the last chunk, whose signature is given.
func (c *chunks) finish(previous []byte) error {
	rest, err := io.ReadAll(io.LimitReader(c.from, maxTrailerBytes+1))
	if err != nil || len(rest) > maxTrailerBytes {
		return errFraming
	}
	if c.trailed {
		at := trailerPattern.FindSubmatchIndex(rest)
		if at == nil {
			return errFraming
		}
		copy(rest[at[4]:], fmt.Sprintf("%x", c.signTrailer(string(rest[:max(0, at[3])]), previous)))
	} else if len(bytes.Trim(rest, "\r\n")) > 0 {
		return errFraming
	}
	c.ready.Write(rest)
	return io.EOF
}

// signTrailer does what the SDK's signer has no method for. SDKs differ in how
// they end a trailer's lines, but all sign them ended by "\n".
func (g signing) signTrailer(fields string, previous []byte) []byte {
	hash := sha256.New()
	for line := range strings.Lines(fields) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			hash.Write([]byte(strings.ToLower(strings.TrimSpace(name)) + ":" + strings.TrimSpace(value) + "\n"))
		}
	}
	scope := []string{g.now.Format("20060102"), g.region, g.service, "aws4_request"}
	text := fmt.Sprintf("%s-TRAILER\n%s\n%s\n%x\n%x", algorithm, g.now.Format(timeFormat), strings.Join(scope, "/"), previous, hash.Sum(nil))
	sum := []byte("AWS4" + g.keys.credentials.SecretAccessKey)
	for _, part := range append(scope, text) {
		mac := hmac.New(sha256.New, sum)
		mac.Write([]byte(part))
		sum = mac.Sum(nil)
	}
	return sum
}
