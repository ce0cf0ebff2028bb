package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/broker"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
)

// localCADir is where an administrator adds a company's CA on Debian and Ubuntu.
const localCADir = "/usr/local/share/ca-certificates"

// upstream is how the appliance reaches the world.
type upstream struct {
	broker *broker.Broker
	guard  *egress.Guard
	// ceiling is nil unless the operator has pinned one.
	ceiling *api.EgressRules
	// trust is what guests trust besides their images' roots.
	trust []string
	// registries carries the pulls of images.
	registries http.RoundTripper
}

func newUpstream(opts Options, ca *broker.CA, ports []uint16, log *slog.Logger) (*upstream, error) {
	added, err := addedRoots(opts.UpstreamCAFile)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	roots.AppendCertsFromPEM([]byte(strings.Join(added, "")))

	hosts := map[string]netip.Addr{}
	for _, pair := range opts.UpstreamHosts {
		name, address, _ := strings.Cut(pair, "=")
		host, nameErr := egress.NormalHost(name)
		if hosts[host], err = netip.ParseAddr(address); err != nil || nameErr != nil {
			return nil, fmt.Errorf("--upstream-host %q is not NAME=ADDRESS", pair)
		}
	}
	guard, err := egress.NewGuard(opts.AllowPrivate, ports)
	if err != nil {
		return nil, err
	}
	u := &upstream{guard: guard, trust: append([]string{string(ca.CertPEM())}, added...)}
	if opts.EgressCeilingFile != "" {
		if u.ceiling, err = egress.ReadCeiling(opts.EgressCeilingFile); err != nil {
			return nil, fmt.Errorf("--egress-ceiling-file: %w", err)
		}
	}
	proxy, err := broker.NewProxy(opts.UpstreamProxy)
	if err != nil {
		return nil, err
	}
	if u.broker, err = broker.New(broker.Config{CA: ca, Guard: guard, Roots: roots, Hosts: hosts, Proxy: proxy, Quota: opts.Quota, Log: log}); err != nil {
		return nil, err
	}
	u.registries, err = registryTransport(roots, hosts, proxy)
	return u, err
}

// addedRoots returns the CAs that the operator has added, each as PEM. Guests
// need them too, since the broker passes most TLS through.
func addedRoots(file string) ([]string, error) {
	var roots []string
	if file != "" {
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("--upstream-ca-file: %w", err)
		}
		if roots = certificates(content); len(roots) == 0 {
			return nil, fmt.Errorf("--upstream-ca-file: %s holds no PEM certificate", file)
		}
	}
	_ = filepath.WalkDir(localCADir, func(path string, _ fs.DirEntry, _ error) error { // the directory is optional
		if content, err := os.ReadFile(path); err == nil && strings.HasSuffix(path, ".crt") {
			roots = append(roots, certificates(content)...)
		}
		return nil
	})
	slices.Sort(roots)
	return slices.Compact(roots), nil
}

// certificates leaves out all else that a file may hold, such as a key.
func certificates(content []byte) []string {
	var found []string
	rest := []byte(strings.ReplaceAll(string(content), "\ufeff", ""))
	for {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			return found
		}
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			found = append(found, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: block.Bytes})))
		}
	}
}

// registryTransport reaches private and loopback addresses, where companies
// keep their registries, but no link-local or cloud metadata address.
func registryTransport(roots *x509.CertPool, hosts map[string]netip.Addr, proxy *broker.Proxy) (http.RoundTripper, error) {
	guard, err := egress.NewGuard([]string{"0.0.0.0/0", "::/0"}, nil)
	if err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: 20 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		dest, err := netip.ParseAddrPort(address)
		if err != nil || dest.Addr().IsLoopback() {
			return err
		}
		return guard.Check("the registry", dest)
	}}
	return &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) {
			if proxy == nil {
				return http.ProxyFromEnvironment(r)
			}
			host := strings.ToLower(r.URL.Hostname())
			addr, _ := netip.ParseAddr(host) // zero for a name
			if host == "localhost" || addr.IsLoopback() || !proxy.Carries(host, cmp.Or(addr, hosts[host])) {
				return nil, nil
			}
			return proxy.URL(), nil
		},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			host, port, _ := net.SplitHostPort(address)
			if fixed, ok := hosts[strings.ToLower(host)]; ok {
				address = net.JoinHostPort(fixed.String(), port)
			}
			return dialer.DialContext(ctx, network, address)
		},
		TLSClientConfig:       &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:   30 * time.Second,
		ResponseHeaderTimeout: 2 * time.Minute,
		IdleConnTimeout:       time.Minute,
	}, nil
}
