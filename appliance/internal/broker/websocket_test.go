package broker

import (
	"crypto/tls"
	"fmt"
	"net/http"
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
				if header.Get("Authorization") != "Bearer "+tc.upstream || header.Get("Sec-WebSocket-Extensions") != "" {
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
	get(t, client, "http://other.test").checkRefused(t, http.StatusBadGateway, api.CauseUpstream, "not asked for")
	get(t, client, "https://api.test", bearer, "Connection: Upgrade", "Upgrade: websocket").checkRefused(t, http.StatusBadGateway, api.CauseUpstream, "extension")
}
