// Package parcel keeps sets of files in the bucket, as chunks that are
// compressed, encrypted and shared within a team. docs/storage.md has the format.
package parcel

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/bucket"
	"github.com/ingle-sh/ingle/appliance/internal/keylock"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// ErrDamaged means a corrupt or missing chunk or manifest. Any other failure says nothing against the parcel.
var ErrDamaged = errors.New("the upload is damaged")

// ErrChanged means that a file is not what its digests say, or was written to during Put.
var ErrChanged = errors.New("the file has changed")

// Config is what a Service needs.
type Config struct {
	URL, Endpoint string
	// Dir is the service's own, on the file system of the paths given to Get and Share.
	Dir string
	// CacheMiB bounds the cache of fetched chunks. With 0 there is none.
	CacheMiB               int
	InstallationID, HostID string
	Store                  *store.Store
	// Keyring must have its MAC secret.
	Keyring *keyring.Keyring
	Log     *slog.Logger

	// Tests shorten these.
	patience, pinLength time.Duration
}

// Service is one host's access to the bucket. A nil *Service means that there
// is no bucket, and has only Close, Share, Sweep, Collect, Status and Stats.
type Service struct {
	config Config
	bucket *bucket.Client
	codec  *codec
	cache  *cache
	shelf  *shelf
	lists  lists

	// Each slot of sending and fetching holds a chunk in memory. packing keeps uploads to half of the cores.
	sending, fetching, packing *slots
	// locks has a key for collection, and one for each shared file that is being fetched.
	locks keylock.Set

	sent, fetched, damaged atomic.Int64

	stop    context.CancelFunc
	running sync.WaitGroup
}

// CheckURL checks the form of Config.URL and Config.Endpoint.
func CheckURL(url, endpoint string) error { return bucket.CheckURL(url, endpoint) }

// Open does not need the bucket to answer. It returns nil if there is no URL.
func Open(ctx context.Context, c Config) (_ *Service, err error) {
	if c.URL == "" {
		return nil, nil
	}
	if c.InstallationID == "" {
		return nil, errors.New("the bucket needs the installation's ID")
	}
	if c.Log == nil {
		c.Log = slog.Default()
	}
	if c.pinLength == 0 {
		c.pinLength = 5 * time.Minute
	}
	cores := max(1, runtime.GOMAXPROCS(0)/2)
	s := &Service{config: c, sending: newSlots(8), fetching: newSlots(16), packing: newSlots(cores)}
	if s.bucket, err = bucket.Open(ctx, bucket.Config{URL: c.URL, Folder: c.InstallationID, Endpoint: c.Endpoint, Patience: c.patience}); err != nil {
		return nil, err
	}
	if err := errors.Join(os.RemoveAll(s.partialDir()), os.MkdirAll(s.partialDir(), 0o700)); err != nil {
		return nil, err
	}
	if s.cache, err = openCache(filepath.Join(c.Dir, "cache"), int64(c.CacheMiB)<<20); err != nil {
		return nil, err
	}
	if s.shelf, err = openShelf(filepath.Join(c.Dir, "shared")); err != nil {
		return nil, err
	}
	if s.codec, err = newCodec(c.Keyring, min(cores, 8)); err != nil {
		return nil, err
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.running.Go(func() { every(ctx, 30*time.Second, s.Sweep) })
	return s, nil
}

// partialDir holds what Get has not finished.
func (s *Service) partialDir() string { return filepath.Join(s.config.Dir, "partial") }

// Close is for when no call is in progress.
func (s *Service) Close() {
	if s == nil {
		return
	}
	s.stop()
	s.running.Wait()
	s.bucket.Close()
}

// Status makes no request to the bucket.
func (s *Service) Status(ctx context.Context) (status api.Bucket, err error) {
	if s == nil {
		return status, nil
	}
	status.URL = s.config.URL
	if _, last := s.bucket.Failures(); last != nil {
		status.StatusMessage = last.Error()
	}
	status.Chunks, status.StoredBytes, err = s.config.Store.CountChunks(ctx)
	return status, err
}

// Stats counts what this host has done since Open.
type Stats struct {
	SentBytes, FetchedBytes int64
	// FailedRequests leaves out those that succeeded when repeated.
	FailedRequests int64
	DamagedObjects int64
	// CacheBytes is the cache's present size.
	CacheBytes int64
}

// Stats returns the counters.
func (s *Service) Stats() Stats {
	if s == nil {
		return Stats{}
	}
	failed, _ := s.bucket.Failures()
	return Stats{SentBytes: s.sent.Load(), FetchedBytes: s.fetched.Load(), FailedRequests: failed, DamagedObjects: s.damaged.Load(), CacheBytes: s.cache.size()}
}

// checkIDs is for IDs that become parts of paths and keys.
func checkIDs(ids ...string) error {
	for _, id := range ids {
		if !api.IsID(id) {
			return fmt.Errorf("%q is not the ID of a team or a parcel", id)
		}
	}
	return nil
}

func every(ctx context.Context, period time.Duration, do func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(period):
			do()
		}
	}
}

// aftermath returns a context for what must be written down even if ctx has ended.
func aftermath(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
}
