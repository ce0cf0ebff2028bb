package daemon

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Files are read again and again, since a watch misses the swap of a symlink above them.
	checkCertificatesEvery = 5 * time.Second
	renewBefore            = 90 * 24 * time.Hour
)

// served is the certificates in use. previews is nil if the API's covers them.
type served struct{ api, previews *tls.Certificate }

// certificateKeeper has the listeners' certificates, and replaces them while they serve.
type certificateKeeper struct {
	opts     Options
	wildcard string
	current  atomic.Pointer[served]

	mu sync.Mutex // also held for the whole of a refresh
	ca func() (tls.Certificate, error)
}

func newCertificateKeeper(opts Options, dir dataDir, wildcard string) (*certificateKeeper, error) {
	find := ownCA
	if opts.Database.Shared() {
		find = lastFleetCA
	}
	k := &certificateKeeper{opts: opts, wildcard: wildcard, ca: sync.OnceValues(func() (tls.Certificate, error) { return find(dir) })}
	k.current.Store(&served{})
	return k, k.refresh(time.Now())
}

func (k *certificateKeeper) tlsConfig() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			s := k.current.Load()
			if s.previews != nil && hello.SupportsCertificate(s.api) != nil && hello.SupportsCertificate(s.previews) == nil {
				return s.previews, nil
			}
			return s.api, nil
		},
	}
}

// issueUnder replaces the CA, and at once the certificates that another has issued.
func (k *certificateKeeper) issueUnder(ca tls.Certificate) error {
	k.mu.Lock()
	k.ca = func() (tls.Certificate, error) { return ca, nil }
	k.mu.Unlock()
	return k.refresh(time.Now())
}

// refresh takes up what has changed or is due. A certificate whose successor is
// of no use stays, whatever becomes of the other.
func (k *certificateKeeper) refresh(now time.Time) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	next, previews := *k.current.Load(), k.opts.Previews
	var apiErr, previewsErr error
	if k.opts.TLSCertFile != "" {
		if next.api, apiErr = reread(next.api, k.opts.TLSCertFile, k.opts.TLSKeyFile, "", now); apiErr != nil {
			apiErr = fmt.Errorf("--tls-cert-file: %w", apiErr)
		}
	} else {
		host, _, _ := net.SplitHostPort(k.opts.Listen) // it has been listened on
		names := append([]string{host}, k.opts.TLSNames...)
		if previews.TLSCertFile == "" {
			names = append(names, k.wildcard)
		}
		next.api, apiErr = k.renew(next.api, names, now)
	}
	switch {
	case next.api == nil:
	case previews.TLSCertFile != "":
		if next.previews, previewsErr = reread(next.previews, previews.TLSCertFile, previews.TLSKeyFile, k.wildcard, now); previewsErr != nil {
			previewsErr = fmt.Errorf("--preview-tls-cert-file: %w", previewsErr)
		}
	case slices.Contains(next.api.Leaf.DNSNames, k.wildcard):
		next.previews = nil
	default:
		next.previews, previewsErr = k.renew(next.previews, []string{k.wildcard}, now)
	}
	k.current.Store(&next)
	return errors.Join(apiErr, previewsErr)
}

// renew returns old, which may be nil, unless it is due or is another CA's, and a new one can be issued.
func (k *certificateKeeper) renew(old *tls.Certificate, names []string, now time.Time) (*tls.Certificate, error) {
	cert, err := k.ca()
	if err == nil && old != nil && old.Leaf.NotAfter.Sub(now) > renewBefore && bytes.Equal(old.Leaf.RawIssuer, cert.Leaf.RawSubject) {
		return old, nil
	}
	if err == nil {
		cert, err = ownCertificate(cert, names, now)
	}
	if err != nil {
		return old, fmt.Errorf("issue a TLS certificate: %w", err)
	}
	return &cert, nil
}

// reread returns old, which may be nil, unless the files hold another that will do.
func reread(old *tls.Certificate, certFile, keyFile, wildcard string, now time.Time) (*tls.Certificate, error) {
	chain, chainErr := os.ReadFile(certFile)
	key, keyErr := os.ReadFile(keyFile)
	if err := errors.Join(chainErr, keyErr); err != nil {
		return old, err
	}
	cert, err := tls.X509KeyPair(chain, key)
	switch {
	case err != nil:
		return old, err
	case bytes.Count(chain, []byte("-----BEGIN CERTIFICATE")) != len(cert.Certificate):
		return old, errors.New("its chain is cut short or damaged")
	case wildcard != "" && !slices.Contains(cert.Leaf.DNSNames, wildcard):
		return old, fmt.Errorf("it is not for %s; get one that is, or set --preview-url", wildcard)
	case old == nil:
	case slices.EqualFunc(old.Certificate, cert.Certificate, bytes.Equal):
		return old, nil
	case now.After(cert.Leaf.NotAfter) || now.Before(cert.Leaf.NotBefore):
		return old, fmt.Errorf("it is valid only from %s to %s", cert.Leaf.NotBefore.Format(time.RFC3339), cert.Leaf.NotAfter.Format(time.RFC3339))
	}
	return &cert, nil
}

// keepFresh refreshes regularly and at each hangup, until ctx ends. It logs a
// failure once, and again at a hangup.
func (k *certificateKeeper) keepFresh(ctx context.Context, hangups <-chan os.Signal, note func(use string, expiry time.Time), log *slog.Logger) {
	known, failure := map[string]*tls.Certificate{}, ""
	for tick := time.Tick(checkCertificatesEvery); ; {
		s := *k.current.Load()
		if s.previews == nil {
			s.previews = s.api
		}
		for use, cert := range map[string]*tls.Certificate{"api": s.api, "previews": s.previews} {
			if known[use] != cert {
				known[use] = cert
				note(use, cert.Leaf.NotAfter)
				log.Info("using a TLS certificate", "for", use, "serial", cert.Leaf.SerialNumber.Text(16), "expires", cert.Leaf.NotAfter)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		case <-hangups:
			failure = ""
			log.Info("reading the TLS certificates again")
		}
		if err := k.refresh(time.Now()); err == nil {
			failure = ""
		} else if err.Error() != failure {
			failure = err.Error()
			log.Error("keeping the TLS certificate in use", "error", err)
		}
	}
}
