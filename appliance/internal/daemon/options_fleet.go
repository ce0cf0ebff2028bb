package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/parcel"
)

// The bounds of the settings in this file.
const (
	minLease        = 6 * time.Second
	maxLease        = time.Hour
	maxCacheMiB     = 1 << 30
	maxURLFileBytes = 16 << 10
)

// DatabaseOptions name the PostgreSQL database of a fleet, by one of the two.
type DatabaseOptions struct{ URL, URLFile string }

// Shared reports whether there is one. Otherwise the host keeps its own, in SQLite.
func (o DatabaseOptions) Shared() bool { return o.URL != "" || o.URLFile != "" }

// read returns the URL, which may hold a password. No error repeats any of it.
func (o DatabaseOptions) read() (*url.URL, error) {
	text, subject := o.URL, "--database-url"
	if o.URLFile != "" {
		if o.URL != "" {
			return nil, errors.New("--database-url and --database-url-file are both set; keep one")
		}
		if strings.Contains(o.URLFile, "://") {
			return nil, errors.New("--database-url-file takes the path of a file that holds the URL; give the URL itself as --database-url")
		}
		file, err := os.Open(o.URLFile)
		if err != nil {
			return nil, fmt.Errorf("--database-url-file: %w", err)
		}
		defer file.Close()
		content, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxURLFileBytes), unicode.BOMOverride(transform.Nop)))
		if err != nil {
			return nil, fmt.Errorf("--database-url-file: %w", err)
		}
		text, subject = string(content), "what --database-url-file holds"
	}
	if text = strings.TrimSpace(text); text == "" || strings.ContainsAny(text, "\r\n") {
		return nil, fmt.Errorf("%s is not one line; give the URL and nothing else", subject)
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" || u.Opaque != "" || spilledPassword.MatchString(text) {
		return nil, fmt.Errorf("%s is not of the form postgres://USER:PASSWORD@HOST:5432/DATABASE; percent-encode any / ? # %% or space in the password", subject)
	}
	return u, nil
}

// spilledPassword matches a URL in which a part of the password would be taken
// for something else, and so be shown in errors.
var spilledPassword = regexp.MustCompile(`#|://[^/?]*(/[^?]*@|(/[^?]*)?\?([^&]*&)*[^=&]*@)`)

// BucketOptions say where files are uploaded. There is no bucket if URL is empty.
type BucketOptions struct {
	URL, Endpoint string
	CacheMiB      int
	// EvictAfter is how long uploaded files stay on the disk. Zero is for ever.
	EvictAfter time.Duration
}

func (o BucketOptions) check() error {
	switch {
	case o.CacheMiB < 0 || o.CacheMiB > maxCacheMiB:
		return fmt.Errorf("--bucket-cache-mib %d is out of range; use 0 to %d", o.CacheMiB, maxCacheMiB)
	case o.EvictAfter < 0:
		return fmt.Errorf("--evict-after %s is negative; use a time such as 24h, or 0 for never", o.EvictAfter)
	case o.URL == "" && o.Endpoint != "":
		return errors.New("--bucket-endpoint is set and --bucket is not; name the bucket, as s3://NAME")
	case o.URL == "":
		return nil
	}
	if err := parcel.CheckURL(o.URL, ""); err != nil {
		return fmt.Errorf("--bucket: %w", err)
	}
	if err := parcel.CheckURL(o.URL, o.Endpoint); err != nil {
		return fmt.Errorf("--bucket-endpoint: %w", err)
	}
	return nil
}

// FleetOptions say what a host is among others.
type FleetOptions struct {
	// HostName and Address are empty for their defaults.
	HostName string
	// HostLabels are each NAME=VALUE.
	HostLabels      []string
	Listen, Address string
	Lease           time.Duration
}

// Labels returns the host's labels.
func (o FleetOptions) Labels() (map[string]string, error) {
	labels := map[string]string{}
	for _, label := range o.HostLabels {
		name, value, ok := strings.Cut(label, "=")
		if !ok {
			return nil, fmt.Errorf("--host-label %.80q is not NAME=VALUE", label)
		}
		if _, twice := labels[name]; twice {
			return nil, fmt.Errorf("--host-label gives %.80q twice; keep one", name)
		}
		labels[name] = value
	}
	return labels, api.CheckHostLabels("--host-label", labels)
}

func (o FleetOptions) check() error {
	if refusal, ok := errors.AsType[*api.Error](api.CheckName(o.HostName)); ok && o.HostName != "" {
		return fmt.Errorf("--host-name: %s", refusal.Message)
	}
	if o.Lease < minLease || o.Lease > maxLease {
		return fmt.Errorf("--host-lease %s is out of range; use 6s to 1h", o.Lease)
	}
	if o.Address != "" {
		host, port, _ := net.SplitHostPort(o.Address) // both are empty after an error
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 || isAnyAddress(host) || strings.ContainsAny(host, " \t\r\n/@?#") {
			return fmt.Errorf("--fleet-address %q is not one that other hosts can dial; give a host and a port, such as 10.0.0.5:7071", o.Address)
		}
	}
	_, err := o.Labels()
	return err
}

func isAnyAddress(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "" || err == nil && ip.IsUnspecified()
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// nameFromHostname returns a valid name that is as close to a hostname as can be.
func nameFromHostname(hostname string) string {
	name := cmp.Or(strings.TrimLeft(notInName.ReplaceAllString(hostname, "-"), "._-"), "host")
	if api.IsID(name) {
		name = "host-" + name
	}
	return name[:min(len(name), api.MaxNameLength)]
}

func (o FleetOptions) name() (string, error) {
	if o.HostName != "" {
		return o.HostName, nil
	}
	hostname, err := os.Hostname()
	return nameFromHostname(hostname), err
}

// fleetAddress returns what other hosts dial to reach this one, and nothing outside a fleet.
func (o Options) fleetAddress(ctx context.Context) (string, error) {
	if !o.Database.Shared() {
		return "", nil
	}
	host, port, err := net.SplitHostPort(o.Fleet.Listen)
	if o.Fleet.Address != "" || err != nil || !isAnyAddress(host) {
		return cmp.Or(o.Fleet.Address, o.Fleet.Listen), err
	}
	u, err := o.Database.read()
	if err != nil {
		return "", err
	}
	first, _, _ := strings.Cut(u.Host, ",")
	server, _, _ := strings.Cut(cmp.Or(u.Query().Get("host"), (&url.URL{Host: first}).Hostname()), ",")
	if server == "" || server[0] == '/' {
		return "", errors.New("the database's URL names no server on the network, so this host's address is not known; set --fleet-address")
	}
	// This sends nothing: it only has the kernel choose a route.
	route, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(server, "5432"))
	if err != nil {
		return "", fmt.Errorf("find this host's address: %w; set --fleet-address", err)
	}
	defer route.Close()
	return net.JoinHostPort(route.LocalAddr().(*net.UDPAddr).IP.String(), port), nil
}

var errFleetNeedsBucket = errors.New("a fleet needs a bucket, through which its hosts share files; set --bucket")

func (o Options) checkFleet() error {
	if err := cmp.Or(o.Bucket.check(), o.Fleet.check()); err != nil || !o.Database.Shared() {
		return err
	}
	if _, err := o.Database.read(); err != nil {
		return err
	}
	if strings.HasSuffix(o.Fleet.Listen, ":0") {
		return errors.New("--fleet-listen needs a port that other hosts can be told of; use one such as 7071")
	}
	if o.Bucket.URL == "" {
		return errFleetNeedsBucket
	}
	return nil
}
