package tools

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"testing"

	"golang.org/x/net/websocket"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const service = "https://" + harness.Service

// echoService binds $TOKEN to a service that answers with the credential and
// the body that it got. It returns that credential, and how the guest must see it.
func (g *guest) echoService(t *testing.T) (header, echo string) {
	token := g.credential()
	_, standIn := g.bind(t, "TOKEN", token, onHost(harness.Service, api.AuthBearer))
	header = "Bearer " + token

	answer := func(w io.Writer, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short one shows in the answer
		fmt.Fprintf(w, "%s %s", r.Header.Get("Authorization"), body)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) { answer(w, r) })
	mux.HandleFunc("/gzip", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		defer packed.Close()
		answer(packed, r)
	})
	mux.Handle("/moved", http.RedirectHandler("/echo", http.StatusTemporaryRedirect))
	mux.Handle("/socket", websocket.Handler(func(conn *websocket.Conn) {
		for text := ""; websocket.Message.Receive(conn, &text) == nil; {
			_ = websocket.Message.Send(conn, header+" "+text) // a failure ends the next Receive
		}
	}))
	harness.Serve(t, harness.Service, demand(t, mux.ServeHTTP, header))
	return header, "Bearer " + standIn
}

func (g *guest) curl(t *testing.T) {
	_, echo := g.echoService(t)
	const curl = `curl -sS --fail-with-body -H "Authorization: Bearer $TOKEN" `
	g.prints(t, curl+`-w ' %{http_version}' -d two `+service+"/echo", echo+" two 2")
	g.prints(t, curl+`-w ' %{http_version}' -d one --http1.1 -L `+service+"/moved", echo+" one 1.1")
	g.prints(t, curl+`--compressed -d packed `+service+"/gzip", echo+" packed")
	// An upload of unknown length, which waits for 100 Continue.
	g.prints(t, "seq 300000 | "+curl+"--http1.1 -T - "+service+"/echo | tail -n 1", "300000")
	g.fails(t, curl+service+":8443/echo", "ingle: ", "ports = [8443]")
}

func (g *guest) python(t *testing.T) {
	_, echo := g.echoService(t)
	g.install(t, "testdata/call.py")
	g.prints(t, "call.py "+service, echo+" requests", echo+" httpx", echo+" strict")
}

func (g *guest) node(t *testing.T) {
	_, echo := g.echoService(t)
	g.install(t, "testdata/call.mjs")
	g.prints(t, "call.mjs "+service, echo+" /moved", echo+" /gzip")
}

// Programs under sudo, cron and the like get none of the guest's variables.
func (g *guest) openssl(t *testing.T) {
	g.echoService(t)
	const connect = "env -i openssl s_client -brief -x509_strict -verify_return_error -verify_hostname " + harness.Service + " -connect " + harness.Service + ":443 </dev/null "
	g.sh(t, connect+"-no-CApath -no-CAstore")
	g.sh(t, connect+"-no-CAfile -no-CAstore")
	g.fails(t, connect+"-no-CAfile -no-CApath -no-CAstore", "certificate verify failed", "O=Ingle")
}
