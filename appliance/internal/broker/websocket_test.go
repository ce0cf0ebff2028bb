package broker

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/websocket"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestWebSocket(t *testing.T) {
	for name, tc := range map[string]struct{ sent, upstream string }{
		"with a secret": {standIn, realValue},
		"without":       {"own-token", "own-token"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, withSecret(allow(readOnly), realValue))
			r.serveWeb(websocket.Handler(func(ws *websocket.Conn) {
				header := ws.Request().Header
				if header.Get("Authorization") != "Bearer "+tc.upstream || (header.Get("Sec-WebSocket-Extensions") == "") != (tc.sent == standIn) {
					t.Errorf("the upstream got %v", header)
				}
				for message := ""; websocket.Message.Receive(ws, &message) == nil; {
					_ = websocket.Message.Send(ws, message+tc.upstream)
				}
			}).ServeHTTP)

			config := must(websocket.NewConfig("wss://api.test/allowed", "https://api.test"))
			config.Header.Set("Authorization", "Bearer "+tc.sent)
			config.Header.Set("Sec-WebSocket-Extensions", "permessage-deflate")
			ws := must(websocket.NewClient(config, tls.Client(r.connect("api.test", 443), r.guestTLS("api.test"))))
			for _, message := range []string{"short", strings.Repeat("long ", 30000)} {
				fmt.Fprint(ws, message)
				expect(t, ws, message+tc.sent)
			}

			r.session.Update(Grants{})
			if _, err := ws.Read(make([]byte, 1)); err == nil {
				t.Error("the WebSocket outlived its rule")
			}
			if e := r.event(api.NetworkRequest, api.VerdictDenied, "cut"); e.Status != http.StatusSwitchingProtocols || e.BytesSent < 150000 || e.BytesReceived < 150000 {
				t.Errorf("logged %+v", e)
			}
		})
	}
}

func TestAnUpgradeThatWasNotAskedForIsRefused(t *testing.T) {
	r := newRig(t, withSecret(allow(anyUse), realValue))
	r.serveWeb(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "Upgrade")
		w.Header().Set("Upgrade", "websocket")
		w.Header().Set("Sec-WebSocket-Extensions", "permessage-deflate")
		w.WriteHeader(http.StatusSwitchingProtocols)
	}, "http/1.1")
	client := r.client("http/1.1")
	get(t, client, "https://api.test").checkRefused(t, http.StatusBadGateway, api.CauseUpstream, "not asked for")
	get(t, client, "https://api.test", bearer, "Connection: Upgrade", "Upgrade: websocket").checkRefused(t, http.StatusBadGateway, api.CauseUpstream, "extension")
}

func frame(first byte, payload string) []byte { return encodeFrame(first, []byte(payload)) }

func TestRedactFrames(t *testing.T) {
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
		"compressed": {[][]byte{frame(frameFinal|0x40|text, "x")}, nil, errFrame},
		"masked":     {[][]byte{{frameFinal | text, frameMasked, 1, 2, 3, 4}}, nil, errFrame},
	} {
		var got bytes.Buffer
		err := redactFrames(&got, bytes.NewReader(slices.Concat(tc.in...)), redactorFor("secret"))
		if !errors.Is(err, tc.err) || !bytes.Equal(got.Bytes(), slices.Concat(tc.want...)) {
			t.Errorf("%s: got %.200q, %v", name, got.Bytes(), err)
		}
	}
}

func FuzzRedactFrames(f *testing.F) {
	f.Add(slices.Concat(frame(1, "a sec"), frame(frameFinal|9, "secret"), frame(frameFinal, "ret")))
	f.Add([]byte{0x82, length64, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff})
	redact := redactorFor("secret")
	f.Fuzz(func(t *testing.T, sent []byte) {
		var out bytes.Buffer
		_ = redactFrames(&out, bytes.NewReader(sent), redact) // always ends in an error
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
