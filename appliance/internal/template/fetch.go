package template

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/parcel"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	// A fetch that is slower than these is tried from other hosts too, since a
	// bucket that has gone silent takes long to fail.
	bucketHeadStart      = 3 * time.Second
	bucketBytesPerSecond = 50 << 20
	// maxHoldersTried bounds one fetch's requests to other hosts.
	maxHoldersTried = 5
	// fetchPatience is how long a create or a build waits for a file that cannot be
	// fetched. It outlasts the lease of a host that restarts.
	fetchPatience   = 5 * time.Minute
	maxFetchBackoff = 5 * time.Second
)

// errLost means that neither the bucket nor a host with a lease has a file.
var errLost = errors.New("no running host has it")

// waiter is whoever needs a file.
type waiter struct {
	progress func(string)
	// patience is zero for a request, which its client can repeat.
	patience time.Duration
}

// request is the waiter of a call that is answered at once.
var request = waiter{progress: func(string) {}}

// background returns the waiter of a create or a build, which would fail for good.
func background(progress func(string)) waiter { return waiter{progress, fetchPatience} }

// obtain makes sure that this host has a file. what names it to a user. It
// fails with errLost, or with api.CodeUnavailable if another try may succeed.
func (s *Service) obtain(ctx context.Context, name, what string, w waiter) error {
	var firstFailure time.Time
	for backoff := minBackoff; ; backoff = min(2*backoff, maxFetchBackoff) {
		err := s.tryToObtain(ctx, name, what, w.progress)
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		left := w.patience - time.Since(firstFailure)
		if !api.HasCode(err, api.CodeUnavailable) || left <= 0 {
			return err
		}
		w.progress(fmt.Sprintf("waiting up to %s more for the bucket or a host that has %s", left.Round(time.Second), what))
		if err := pause(ctx, min(backoff, left)); err != nil {
			return err
		}
	}
}

func (s *Service) tryToObtain(ctx context.Context, name, what string, progress func(string)) error {
	if s.Parcels == nil || !s.dirs.lacks(name) {
		return nil
	}
	progress("fetching " + what)
	unlock, err := s.fetches.Lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	if !s.dirs.lacks(name) {
		return nil
	}
	f, err := s.Store.TemplateFile(ctx, name)
	if err != nil {
		return err
	}
	if f == nil {
		return fmt.Errorf("%s is not in the bucket, and %w", what, errLost)
	}
	if err := os.MkdirAll(s.dirs.incoming(), 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(s.dirs.incoming(), "")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }() // the next start removes what this cannot
	fetch := &transfer{Service: s, file: f, what: what, dir: dir}
	path, err := fetch.race(ctx, progress)
	if err != nil {
		return err
	}
	return s.install(ctx, name, path)
}

// install gives a fetched file its name. The record comes first, so that no sweep finds the file without one.
func (s *Service) install(ctx context.Context, name, from string) error {
	to := s.dirs.of(name)
	if err := errors.Join(s.Store.AddCopy(ctx, s.hostID, name), os.MkdirAll(filepath.Dir(to), 0o700)); err != nil {
		return err
	}
	defer s.uploadDue.Ring() // in case the bucket's is damaged
	if err := atomicfile.Rename(from, to); err != nil {
		return err
	}
	return atomicfile.SyncDir(filepath.Dir(filepath.Dir(to)))
}

// transfer is one fetch of a file into dir.
type transfer struct {
	*Service
	file      *store.TemplateFile
	what, dir string
	// received counts the bytes that have come from another host.
	received atomic.Int64
}

// race returns the path of the first good copy to arrive. Other hosts are asked
// once the bucket has failed or is late.
func (t *transfer) race(ctx context.Context, progress func(string)) (string, error) {
	type result struct {
		path string
		err  error
	}
	var sources sync.WaitGroup
	defer sources.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	start := func(source func(context.Context) (string, error)) <-chan result {
		done := make(chan result, 1)
		sources.Go(func() {
			path, err := source(ctx)
			done <- result{path, err}
		})
		return done
	}
	bucket, hosts := start(t.fromBucket), (<-chan result)(nil)
	askHosts := sync.OnceFunc(func() { hosts = start(t.fromHosts) })
	late, tick := time.After(bucketHeadStart+time.Duration(t.file.Size/bucketBytesPerSecond)*time.Second), time.Tick(time.Second)
	var fromBucket, fromHosts result
	for fromBucket.err == nil || fromHosts.err == nil {
		select {
		case fromBucket = <-bucket:
			if fromBucket.err == nil {
				return fromBucket.path, nil
			}
			askHosts()
		case fromHosts = <-hosts:
			if fromHosts.err == nil {
				return fromHosts.path, nil
			}
		case <-late:
			askHosts()
		case <-tick:
			progress(t.status())
		}
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	return "", t.explain(fromBucket.err, fromHosts.err)
}

func (t *transfer) status() string {
	if n := t.received.Load(); n > 0 {
		return fmt.Sprintf("fetching %s from another host: %d of %d MiB", t.what, n>>20, t.file.Size>>20)
	}
	return fmt.Sprintf("fetching %s: %d MiB", t.what, t.file.Size>>20)
}

var errNotUploaded = errors.New("it is not in the bucket")

func (t *transfer) explain(fromBucket, fromHosts error) error {
	switch none := errors.Is(fromHosts, errLost); {
	case errors.Is(fromBucket, syscall.ENOSPC) || errors.Is(fromHosts, syscall.ENOSPC):
		return fmt.Errorf("fetch %s: %w", t.what, syscall.ENOSPC)
	case none && errors.Is(fromBucket, errNotUploaded):
		return fmt.Errorf("%s is not in the bucket, and %w", t.what, errLost)
	case none && errors.Is(fromBucket, parcel.ErrDamaged):
		return fmt.Errorf("%s is damaged in the bucket, and %w", t.what, errLost)
	}
	return api.Errorf(api.CodeUnavailable, "%s cannot be fetched now; try again. The causes: %v; %v", t.what, fromBucket, fromHosts)
}

// fromBucket tries even an upload that was found damaged, which may have been mended.
func (t *transfer) fromBucket(ctx context.Context) (string, error) {
	f, dir := t.file, filepath.Join(t.dir, "bucket")
	if f.Parcel.ID == "" {
		return "", errNotUploaded
	}
	err := t.Parcels.Get(ctx, f.TeamID, f.Parcel.ID, dir)
	damaged := errors.Is(err, parcel.ErrDamaged)
	if damaged {
		t.Log.Error("a template's file is damaged in the bucket", "file", f.Name, "error", err)
	}
	if damaged && f.Uploaded || err == nil && !f.Uploaded {
		if err := t.Store.JudgeFileParcel(ctx, f, !damaged); err != nil {
			return "", err
		}
	}
	return filepath.Join(dir, parcelFile), err
}

// holders returns the other hosts that have a file: those that serve first, in random order.
func (s *Service) holders(ctx context.Context, name string) ([]*store.Host, error) {
	if !s.inFleet() {
		return nil, nil
	}
	hosts, err := s.Store.HoldersOf(ctx, name)
	hosts = slices.DeleteFunc(hosts, func(h *store.Host) bool { return h.ID == s.hostID })
	rand.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	slices.SortStableFunc(hosts, func(a, b *store.Host) int { return count(b.Serves(), b.Live) - count(a.Serves(), a.Live) })
	return hosts, err
}

// fromHosts asks lost hosts too, since an outage of the database makes all leases lapse.
func (t *transfer) fromHosts(ctx context.Context) (string, error) {
	hosts, err := t.holders(ctx, t.file.Name)
	if err != nil {
		return "", err
	}
	path := filepath.Join(t.dir, "host")
	err = errLost
	for i, h := range hosts {
		if i == maxHoldersTried {
			if h.Live && errors.Is(err, errLost) {
				err = errors.New("the hosts that were asked have no good copy")
			}
			break
		}
		switch failure := t.fromHost(ctx, h, path); {
		case failure == nil:
			return path, nil
		case errors.Is(failure, errCorrupt) || errors.Is(failure, errNotThere):
			t.Log.Error("another host's copy of a template's file is unusable", "host", h.Name, "file", t.file.Name, "error", failure)
			if err := t.Store.DropCopy(ctx, h.ID, t.file.Name); err != nil {
				return "", err
			}
		case h.Live:
			err = failure
		}
	}
	return "", err
}

func (t *transfer) fromHost(ctx context.Context, h *store.Host, path string) error {
	body, err := t.ask(ctx, h, http.MethodGet, peerFiles+t.file.Name)
	if err != nil {
		return err
	}
	defer body.Close()
	mode := os.FileMode(0o400)
	if isRoot(t.file.Name) {
		mode = 0o444 // as a build makes it, for a jailed VMM to read
	}
	f, err := atomicfile.Create(path, mode)
	if err != nil {
		return err
	}
	defer f.Abort()
	t.received.Store(0)
	if _, err := io.Copy(io.MultiWriter(f, t), io.LimitReader(body, t.file.Size+1)); err != nil {
		return fmt.Errorf("host %s: %w", h.Name, err)
	}
	if err := verify(t.file, f.Name()); err != nil {
		return err
	}
	return f.Commit()
}

// Write counts what has been received.
func (t *transfer) Write(p []byte) (int, error) {
	t.received.Add(int64(len(p)))
	return len(p), nil
}
