package redact

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func frame(first byte, payload string) []byte { return encodeFrame(first, []byte(payload)) }

func TestFrames(t *testing.T) {
	const text, ping = 1, 9
	padding := strings.Repeat("x", maxFragment-3)
	for name, tc := range map[string]struct {
		in, want [][]byte
		err      error
	}{
		"across fragments and around a ping": {
			[][]byte{frame(text, "a sec"), frame(frameFinal|ping, "secret"), frame(frameFinal, "ret sec")},
			[][]byte{frame(text, "a "), frame(frameFinal|ping, standIn), frame(frameFinal, standIn+" sec")},
			io.EOF,
		},
		"across the parts of a long frame": {
			[][]byte{frame(frameFinal|text, padding+"secret")},
			[][]byte{frame(text, padding), frame(frameFinal, standIn)},
			io.EOF,
		},
		"a control frame that grows": {
			[][]byte{frame(frameFinal|ping, padding[:119]+"secret")},
			[][]byte{frame(frameFinal|ping, padding[:119]+standIn[:6])},
			io.EOF,
		},
		"empty":      {[][]byte{frame(frameFinal|text, "")}, [][]byte{frame(frameFinal|text, "")}, io.EOF},
		"compressed": {[][]byte{frame(frameFinal|0x40|text, "x")}, nil, ErrFrame},
		"masked":     {[][]byte{{frameFinal | text, frameMasked, 1, 2, 3, 4}}, nil, ErrFrame},
	} {
		var got bytes.Buffer
		err := redactorFor("secret").Frames(&got, bytes.NewReader(slices.Concat(tc.in...)))
		if !errors.Is(err, tc.err) || !bytes.Equal(got.Bytes(), slices.Concat(tc.want...)) {
			t.Errorf("%s: got %.200q, %v", name, got.Bytes(), err)
		}
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(slices.Concat(frame(1, "a sec"), frame(frameFinal|9, "secret"), frame(frameFinal, "ret")))
	f.Add([]byte{0x82, length64, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff})
	redact := redactorFor("secret")
	f.Fuzz(func(t *testing.T, sent []byte) {
		var out bytes.Buffer
		_ = redact.Frames(&out, bytes.NewReader(sent)) // always ends in an error
		var message []byte
		for out.Len() > 0 {
			first, length, err := readFrameHeader(&out)
			if err != nil || length > uint64(out.Len()) {
				t.Fatalf("wrote a frame that is not valid: %v", err)
			}
			payload := out.Next(int(length))
			if first&frameControl == 0 {
				message = append(message, payload...)
				payload = message
				if first&frameFinal != 0 {
					message = nil
				}
			}
			if bytes.Contains(payload, []byte("secret")) {
				t.Fatalf("let %q through", payload)
			}
		}
	})
}
