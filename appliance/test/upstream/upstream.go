// Package upstream runs web servers for guests to call, at a private address in
// a network namespace of their own. The broker reaches loopback for nobody.
package upstream

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/ingle-sh/ingle/appliance/internal/network"
)

// Server serves HTTP on port 80 and HTTPS on 443, for the life of the process.
// Its namespace, and the link to it, go with the process.
type Server struct {
	Addr netip.Addr
	// CertPEM is the self-signed certificate that it shows.
	CertPEM []byte

	ns  *network.Namespace
	tls *tls.Config
}

// Start links the caller's namespace to a new one by a subnet of four
// addresses, and serves handler there with a certificate for hosts.
func Start(subnet netip.Prefix, hosts []string, handler http.Handler) (*Server, error) {
	near := subnet.Addr().Next()
	s := &Server{Addr: near.Next()}
	cert, err := selfSigned(hosts)
	if err != nil {
		return nil, err
	}
	s.CertPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]})
	s.tls = &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}
	if s.ns, err = network.NewEmpty(); err != nil {
		return nil, err
	}
	if err := s.link(near); err != nil {
		return nil, fmt.Errorf("link the upstream's namespace: %w", err)
	}

	plain, err := s.Listen(80)
	if err != nil {
		return nil, err
	}
	secure, err := s.ListenTLS(443)
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { log.Print(server.Serve(plain)) }()
	go func() { log.Print(server.Serve(secure)) }()
	return s, nil
}

// Listen opens another TCP port at the server's address.
func (s *Server) Listen(port uint16) (listener net.Listener, err error) {
	err = s.ns.Do(func() (err error) {
		listener, err = net.Listen("tcp", netip.AddrPortFrom(s.Addr, port).String())
		return err
	})
	return listener, err
}

// ListenTLS is Listen with the server's certificate. It offers HTTP/2 and HTTP/1.1.
func (s *Server) ListenTLS(port uint16) (net.Listener, error) {
	listener, err := s.Listen(port)
	if err != nil {
		return nil, err
	}
	return tls.NewListener(listener, s.tls), nil
}

// Answer lets the server answer a subnet that the caller's namespace forwards for.
func (s *Server) Answer(subnet *net.IPNet) error {
	return s.ns.Do(func() error { return netlink.RouteAdd(&netlink.Route{Dst: subnet, Gw: s.Addr.Prev().AsSlice()}) })
}

func (s *Server) link(near netip.Addr) error {
	name := "ingle-" + strings.ToLower(rand.Text()[:6])
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return err
	}
	defer home.Close()
	err = s.ns.Do(func() error {
		pair := netlink.NewVeth(netlink.NewLinkAttrs())
		pair.Name, pair.PeerName, pair.PeerNamespace = "eth0", name, netlink.NsFd(home.Fd())
		return errors.Join(netlink.LinkAdd(pair), raise(pair.Name, s.Addr))
	})
	if err != nil {
		return err
	}
	return raise(name, near)
}

func raise(name string, addr netip.Addr) error {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	address := &netlink.Addr{IPNet: &net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(30, 32)}}
	return errors.Join(netlink.AddrAdd(link, address), netlink.LinkSetUp(link))
}

func selfSigned(hosts []string) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	cert := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Ingle test upstream"}, DNSNames: hosts,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, cert, cert, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
