package harness

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/internal/bucket/buckettest"
	"github.com/ingle-sh/ingle/appliance/internal/store/pgtest"
)

// Lease is the default of --host-lease, which a Fleet's hosts have.
const Lease = 12 * time.Second

// Fleet is three hosts on a bridge, with PostgreSQL and SeaweedFS. Each host has
// its name as the label "name". C has room for one vCPU, and the others are
// labelled size=large.
type Fleet struct {
	A, B, C  *Host
	Hosts    []*Host
	Database *pgtest.Server
	Bucket   *buckettest.Server
	// DatabaseURL and Prefix say where on those two the fleet is.
	DatabaseURL, Prefix string

	dir string
}

var sharedFleet struct {
	sync.Once
	*Fleet
	err error
}

// SharedFleet returns the fleet that all of a program's tests share, with every
// host ready. Whatever a test does to it is undone when the test ends.
func SharedFleet(t testing.TB) *Fleet {
	t.Helper()
	sharedFleet.Do(func() {
		sharedFleet.Fleet = &Fleet{Prefix: "fleet"}
		sharedFleet.err = sharedFleet.start()
	})
	f := Must(sharedFleet.Fleet, sharedFleet.err)(t)
	t.Cleanup(func() {
		if t.Failed() {
			for _, h := range f.Hosts {
				t.Logf("The log of host %s ends:\n%s", h.Name, h.logTail())
			}
		}
		f.Mend(t)
	})
	for _, h := range f.Hosts {
		Eventually(t, "host "+h.Name+" is ready", func() bool {
			got, err := f.A.Client.GetHost(t.Context(), h.Name)
			if err == nil && (got.State == api.HostDraining || got.State == api.HostDrained) {
				_, err = f.A.Client.UndrainHost(t.Context(), h.Name)
			}
			return err == nil && got.State == api.HostReady && got.StatusMessage == ""
		})
	}
	return f
}

func (f *Fleet) start() (err error) {
	if f.dir, err = scratch("fleet"); err != nil {
		return err
	}
	bridge, err := newBridge()
	if err != nil {
		return err
	}
	buckettest.Setenv()
	f.Database = &pgtest.Server{Address: netip.AddrPortFrom(DatabaseParty, 5432)}
	if err := f.Database.Start(); err != nil {
		return err
	}
	if f.DatabaseURL, err = f.Database.NewDatabase(); err != nil {
		return err
	}
	if f.Bucket, err = buckettest.Start(BucketParty.String()); err != nil {
		return err
	}
	masterKey := filepath.Join(f.dir, "master.key")
	if out, err := exec.Command(Bin("ingle"), "master-key", "generate", masterKey).CombinedOutput(); err != nil {
		return fmt.Errorf("generate a master key: %w\n%s", err, out)
	}
	large, small := "--host-label=size=large", fmt.Sprint("--cpu-overcommit=", 1.5/float64(runtime.NumCPU()))
	for i, size := range []string{large, large, small} {
		h := &Host{Name: string(rune('a' + i)), Addr: netip.AddrFrom4([4]byte{10, 214, 0, byte(11 + i)}), fleet: f}
		if h.net, err = plug(bridge, "host-"+h.Name, h.Addr); err != nil {
			return err
		}
		h.Appliance, err = newAppliance(filepath.Join(f.dir, h.Name), "0.0.0.0:7070", append(f.BucketFlags(f.Prefix),
			"--database-url", f.DatabaseURL, "--master-key-file", masterKey,
			"--host-name", h.Name, "--host-label", "name="+h.Name, size, "--preview-url", "https://*.previews.example.com:7070"))
		if err != nil {
			return err
		}
		f.Hosts = append(f.Hosts, h)
	}
	f.A, f.B, f.C = f.Hosts[0], f.Hosts[1], f.Hosts[2]
	if err := f.boot(); err != nil {
		return err
	}
	return f.connect()
}

// boot starts the hosts together, as a cloud does.
func (f *Fleet) boot() error {
	errs := make([]error, len(f.Hosts))
	var booting sync.WaitGroup
	for i, h := range f.Hosts {
		booting.Go(func() { errs[i] = h.boot() })
	}
	booting.Wait()
	return errors.Join(errs...)
}

// connect gives every host's client the key and the CA of the one that made the installation.
func (f *Fleet) connect() error {
	keyFiles, err := filepath.Glob(filepath.Join(f.dir, "*", "data", "api-key"))
	if err != nil || len(keyFiles) != 1 {
		return errors.Join(err, fmt.Errorf("the hosts wrote %d first keys", len(keyFiles)))
	}
	key, keyErr := os.ReadFile(keyFiles[0])
	ca, caErr := os.ReadFile(filepath.Join(filepath.Dir(keyFiles[0]), "ca.pem"))
	caFile := filepath.Join(f.dir, "ca.pem")
	if err := errors.Join(keyErr, caErr, os.WriteFile(caFile, ca, 0o644)); err != nil {
		return err
	}
	tiny := sync.OnceValues(func() (string, error) { return buildTiny(f.A.Client, f.B.Client) })
	for _, h := range f.Hosts {
		h.Endpoint, h.APIKey, h.caFile, h.tiny = "https://"+h.Addr.String()+":7070", strings.TrimSpace(string(key)), caFile, tiny
		if h.Client, err = client.New(client.Config{Endpoint: h.Endpoint, APIKey: h.APIKey, CAFile: caFile, WrapTransport: Conforming}); err != nil {
			return err
		}
	}
	return nil
}

// BucketFlags returns the flags of an appliance that keeps its objects under a prefix.
func (f *Fleet) BucketFlags(prefix string) []string {
	return []string{"--bucket", "s3://" + buckettest.Bucket + "/" + prefix, "--bucket-endpoint", f.Bucket.Endpoint}
}

// Host returns a host by its name.
func (f *Fleet) Host(t testing.TB, name string) *Host {
	t.Helper()
	i := slices.IndexFunc(f.Hosts, func(h *Host) bool { return h.Name == name })
	if i < 0 {
		t.Fatalf("the fleet has no host %q", name)
	}
	return f.Hosts[i]
}

// Mend starts all that is stopped, and heals all that is cut.
func (f *Fleet) Mend(t testing.TB) {
	t.Helper()
	if f.Database.Exec("SELECT 1") != nil {
		Check(t, f.Database.Start())
	}
	Check(t, f.Bucket.Signal(syscall.SIGCONT))
	Check(t, f.boot())
}

func (f *Fleet) close() (err error) {
	for _, h := range f.Hosts {
		err = errors.Join(err, h.kill(), h.panicked())
	}
	if f.Bucket != nil {
		f.Bucket.Stop()
	}
	return err
}
