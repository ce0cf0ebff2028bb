package bench

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/ingle-sh/ingle/appliance/internal/network"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// The client's namespace has a link to this one, where the other proxies listen, and one to the sandbox's.
var (
	toProxies = netip.MustParsePrefix("10.214.0.0/30")
	toSandbox = netip.MustParsePrefix("10.214.1.0/30")

	nginxHTTPS  = netip.AddrPortFrom(toProxies.Addr().Next(), 1443).String()
	nginxStream = netip.AddrPortFrom(toProxies.Addr().Next(), 2443).String()
	mitmproxy   = netip.AddrPortFrom(toProxies.Addr().Next(), 3443)
)

// link joins the client's namespace to that of a process, which gets the subnet's first address.
func link(t *testing.T, client *network.Namespace, pid int, name string, subnet netip.Prefix) {
	raise := func(name string, addr netip.Addr) error {
		l, err := netlink.LinkByName(name)
		if err != nil {
			return err
		}
		return errors.Join(netlink.AddrAdd(l, &netlink.Addr{IPNet: &net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(subnet.Bits(), 32)}}), netlink.LinkSetUp(l))
	}
	check(t, client.Do(func() error {
		pair := netlink.NewVeth(netlink.NewLinkAttrs())
		pair.Name, pair.PeerName, pair.PeerNamespace = name, "bench", netlink.NsPid(pid)
		return errors.Join(netlink.LinkAdd(pair), raise(name, subnet.Addr().Next().Next()))
	}))
	far := must(network.OfProcess(pid))(t)
	defer far.Close()
	check(t, far.Do(func() error { return raise("bench", subnet.Addr().Next()) }))
	t.Cleanup(func() {
		check(t, client.Do(func() error { return netlink.LinkDel(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: name}}) }))
	})
}

// joinSandbox has a sandbox's namespace treat the client's packets as it does its guest's.
func joinSandbox(t *testing.T, client *network.Namespace, vmm int) {
	link(t, client, vmm, "sandbox", toSandbox)
	check(t, client.Do(func() error {
		return netlink.RouteAdd(&netlink.Route{Dst: &net.IPNet{IP: net.IPv4zero, Mask: net.CIDRMask(0, 32)}, Gw: toSandbox.Addr().Next().AsSlice()})
	}))
	sandbox := must(network.OfProcess(vmm))(t)
	defer sandbox.Close()
	check(t, sandbox.Do(func() error {
		rules, err := netlink.RuleList(netlink.FAMILY_V4)
		for _, rule := range rules {
			if rule.IifName == network.TapName {
				rule.IifName = "bench"
				return netlink.RuleAdd(&rule)
			}
		}
		return errors.Join(errors.New("the namespace has no rule for its tap"), err)
	}))
}

// credentials are what the upstream and the other proxies serve with. The key is of the kind that the broker uses.
type credentials struct {
	tls.Certificate
	// certFile has the certificate, and pairFile its key too.
	certFile, pairFile string
}

func newCredentials(t *testing.T, addr net.IP) credentials {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	cert := &x509.Certificate{
		Subject: pkix.Name{CommonName: harness.Service}, DNSNames: []string{harness.Service, harness.Other}, IPAddresses: []net.IP{addr},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, cert, cert, key.Public(), key))(t)})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))(t)})
	dir := t.TempDir()
	c := credentials{must(tls.X509KeyPair(certPEM, keyPEM))(t), filepath.Join(dir, "cert.pem"), filepath.Join(dir, "pair.pem")}
	check(t, errors.Join(os.WriteFile(c.certFile, certPEM, 0o600), os.WriteFile(c.pairFile, append(keyPEM, certPEM...), 0o600)))
	return c
}

// serve runs a program until the test ends, and waits until it listens.
func serve(t *testing.T, address, program string, args ...string) {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	check(t, cmd.Start())
	life, ended := context.WithCancelCause(context.Background())
	go func() { ended(fmt.Errorf("%s ended: %w", program, cmd.Wait())) }()
	t.Cleanup(func() { <-life.Done() })
	harness.Eventually(t, program+" listens", func() bool {
		check(t, context.Cause(life))
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

// startNginx verifies the upstream, keeps connections to it, and logs each request, as the broker does.
func startNginx(t *testing.T, c credentials, upstream, header string) {
	dir, root := t.TempDir(), harness.Cached("nginx")
	check(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, `
		load_module %[1]s/usr/lib/nginx/modules/ngx_stream_module.so;
		daemon off; master_process off; pid pid; error_log stderr;
		events {}
		http {
			access_log access.log combined buffer=64k flush=200ms;
			client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
			upstream service { server %[2]s; keepalive 16; keepalive_requests 1000000; }
			server {
				listen %[3]s ssl; ssl_protocols TLSv1.3; ssl_certificate %[5]q; ssl_certificate_key %[5]q; keepalive_requests 1000000;
				location / {
					proxy_pass https://service; proxy_http_version 1.1; proxy_set_header Connection "";
					proxy_ssl_protocols TLSv1.3; proxy_ssl_verify on; proxy_ssl_trusted_certificate %[6]q; proxy_ssl_name %[7]s;
					proxy_set_header Authorization %[8]q;
				}
			}
		}
		stream { server { listen %[4]s; proxy_pass %[2]s; proxy_buffer_size 256k; } }`,
		root, upstream, nginxHTTPS, nginxStream, c.pairFile, c.certFile, harness.Service, header), 0o600))
	serve(t, nginxHTTPS, filepath.Join(root, "usr/sbin/nginx"), "-e", "stderr", "-p", dir, "-c", "nginx.conf")
}

func startMitmproxy(t *testing.T, c credentials, upstream, header string) {
	serve(t, mitmproxy.String(), harness.Cached("mitmproxy/bin/mitmdump"), "--quiet", "--set", "confdir="+t.TempDir(),
		"--listen-host", mitmproxy.Addr().String(), "--listen-port", fmt.Sprint(mitmproxy.Port()), "--mode", "reverse:https://"+upstream,
		"--certs", c.pairFile, "--set", "ssl_verify_upstream_trusted_ca="+c.certFile, "--modify-headers", "/~q/Authorization/"+header)
}
