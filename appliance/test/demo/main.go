// Command demo is the HTTPS service that `make demo` calls from a sandbox. It
// accepts one token, and logs each one that it receives.
//
// Usage: demo SUBNET HOST TOKEN_FILE CERT_FILE
package main

import (
	"bytes"
	"crypto/subtle"
	"fmt"
	"log"
	"net/http"
	"net/netip"
	"os"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/test/upstream"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 5 {
		log.Fatal("usage: demo SUBNET HOST TOKEN_FILE CERT_FILE")
	}
	subnet, err := netip.ParsePrefix(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	token, err := os.ReadFile(os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	want := append([]byte("Bearer "), bytes.TrimSpace(token)...)
	server, err := upstream.Start(subnet, os.Args[2:3], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got := r.Header.Get("Authorization")
		log.Printf("%s %q with Authorization %q", r.Method, r.URL.Path, got)
		if subtle.ConstantTimeCompare([]byte(got), want) != 1 {
			http.Error(w, "that is not the real token", http.StatusUnauthorized)
			return
		}
		fmt.Fprintln(w, "hello, you sent the real token")
	}))
	if err != nil {
		log.Fatal(err)
	}
	if err := atomicfile.Write(os.Args[4], server.CertPEM, 0o644); err != nil {
		log.Fatal(err)
	}
	select {}
}
