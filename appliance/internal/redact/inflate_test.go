//nolint:bodyclose // receive closes the responses
package redact

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
)

func packed(flags byte, payload string) string {
	return message(flags|messageCompressed, string(compress("gzip", []byte(payload))))
}

func TestCompressedMessagesArriveDecodedAndAtOnce(t *testing.T) {
	for _, field := range []string{"Grpc-Encoding", "Connect-Content-Encoding"} {
		synctest.Test(t, func(t *testing.T) {
			from, send := io.Pipe()
			res := response(200, iotest.HalfReader(from), "Content-Type: application/grpc", field+": gzip")
			defer res.Body.Close()
			if err := redactorFor(value).Response(res); err != nil || res.Header.Get(field) != "" {
				t.Fatal(err, res.Header)
			}
			for sent, want := range map[string]string{
				packed(0, "<"+value+">"):       message(0, "<"+inPlace+">"),
				packed(0x02, value[:2]):        message(0x02, value[:2]),
				packed(0, "") + message(0, ""): message(0, "") + message(0, ""),
				message(0, value):              message(0, inPlace),
			} {
				go fmt.Fprint(send, sent)
				expect(t, res.Body, want)
			}
			must(0, send.Close())
			if rest, err := io.ReadAll(res.Body); len(rest) > 0 || err != nil {
				t.Errorf("it ended with %q, %v", rest, err)
			}
		})
	}
}

func TestBadCompressedMessagesBreakTheStream(t *testing.T) {
	for sent, want := range map[string]error{
		packed(0, value)[:3]:   io.ErrUnexpectedEOF,
		packed(0, value)[:12]:  io.ErrUnexpectedEOF,
		message(0, "ab")[:6]:   io.ErrUnexpectedEOF,
		message(1, "short"):    io.ErrUnexpectedEOF,
		"\x01\x00\x40\x00\x01": errLongMessage,
		packed(0, strings.Repeat("0", maxInflatedMessage+1)): errLongMessage,
	} {
		got := receive(t, redactorFor(value), response(200, strings.NewReader(sent), "Content-Type: application/grpc", "Grpc-Encoding: gzip"))
		if !errors.Is(got.broken, want) {
			t.Errorf("%.20q: got %v, want %v", sent, got.broken, want)
		}
	}
}
