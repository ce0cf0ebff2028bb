package grant

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	// namePatience is how long a lookup waits for a fleet's database.
	namePatience = 500 * time.Millisecond
	// orphanLife is how long ReadLeftBehind has the names of a sandbox that has left the host.
	orphanLife   = time.Hour
	namesVersion = 1
)

// NamesConfig is what Names needs.
type NamesConfig struct {
	// Dir is made once a name has to wait.
	Dir    string
	HostID string
	Store  *store.Store
	Log    *slog.Logger
}

// Names keeps the addresses that sandboxes have been given for names. In a
// fleet, one that the database does not take at once waits on disk.
type Names struct {
	NamesConfig
	stop    context.CancelFunc
	writing sync.WaitGroup

	flushing chan struct{}

	mu sync.Mutex
	// pending and orphans are by sandbox. Their values are replaced, never changed.
	pending, orphans map[string]nameByAddress
}

type nameByAddress = map[netip.Addr]string

// namesFile is a stored format: the pending names of the sandbox that it is named for.
type namesFile struct {
	Version int           `json:"version"`
	Names   nameByAddress `json:"names"`
}

// OpenNames returns Names, which first stores what the last one left and works until Close.
func OpenNames(config NamesConfig) (*Names, error) {
	n := &Names{NamesConfig: config, flushing: make(chan struct{}, 1), pending: map[string]nameByAddress{}, orphans: map[string]nameByAddress{}}
	entries, err := os.ReadDir(n.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		var file namesFile
		path := filepath.Join(n.Dir, entry.Name())
		data, err := os.ReadFile(path)
		switch {
		case err != nil:
			return nil, err
		case entry.Name()[0] == '.':
			_ = os.Remove(path) // a draft, which is in nobody's way
		case json.Unmarshal(data, &file) != nil && file.Version <= namesVersion:
			n.Log.Error("a sandbox's newest names were lost, since their file is damaged", "file", path)
			_ = os.Remove(path) // or it is reported again
		case file.Version > namesVersion:
			return nil, fmt.Errorf("%s has format version %d, and this release knows up to %d; run a newer release", path, file.Version, namesVersion)
		default:
			n.pending[entry.Name()] = file.Names
		}
	}
	var life context.Context
	life, n.stop = context.WithCancel(context.Background())
	if n.Store.Shared() {
		n.writing.Go(func() { n.keepWriting(life) })
	}
	return n, nil
}

// Close leaves what is pending to the next OpenNames.
func (n *Names) Close() {
	n.stop()
	n.writing.Wait()
}

// Saver returns the broker.Guest.SaveName of a sandbox. A name is in the
// database or on disk when that returns.
func (n *Names) Saver(sandbox string) func(name string, address netip.Addr) error {
	return func(name string, address netip.Addr) error {
		if !n.Store.Shared() {
			return n.Store.SaveDNSName(context.Background(), sandbox, name, address)
		}
		n.mu.Lock()
		waiting := len(n.pending) > 0
		n.mu.Unlock()
		ctx, cancel := context.WithTimeout(context.Background(), namePatience)
		defer cancel()
		if !waiting && n.Store.TrySaveDNSName(ctx, sandbox, name, address) == nil {
			return nil
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		names := nameByAddress{}
		maps.Copy(names, n.pending[sandbox])
		names[address] = name
		return n.setPending(sandbox, names)
	}
}

// setPending needs n.mu.
func (n *Names) setPending(sandbox string, names nameByAddress) error {
	path := filepath.Join(n.Dir, sandbox)
	if len(names) == 0 {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		delete(n.pending, sandbox)
		return atomicfile.SyncDir(n.Dir)
	}
	data, err := json.Marshal(namesFile{namesVersion, names})
	if err = errors.Join(err, os.MkdirAll(n.Dir, 0o700)); err == nil {
		err = atomicfile.Write(path, data, 0o600)
	}
	if err == nil {
		n.pending[sandbox] = names
	}
	return err
}

// Read returns the addresses of a sandbox of this host by name, the pending ones too.
func (n *Names) Read(ctx context.Context, sandbox string) (map[string]netip.Addr, error) {
	return n.read(ctx, sandbox, n.pending)
}

// ReadLeftBehind is Read for the copy that this host has of a sandbox which went
// to another while names were pending. Those are kept in memory for an hour.
func (n *Names) ReadLeftBehind(ctx context.Context, sandbox string) (map[string]netip.Addr, error) {
	return n.read(ctx, sandbox, n.orphans, n.pending)
}

func (n *Names) read(ctx context.Context, sandbox string, layers ...map[string]nameByAddress) (map[string]netip.Addr, error) {
	// These come first, or a name could be stored between the two reads and be in neither.
	newer := nameByAddress{}
	n.mu.Lock()
	for _, layer := range layers {
		maps.Copy(newer, layer[sandbox])
	}
	n.mu.Unlock()
	names, err := n.Store.DNSNames(ctx, sandbox)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(names, func(_ string, address netip.Addr) bool { return newer[address] != "" })
	for address, name := range newer {
		names[name] = address
	}
	return names, nil
}

// Flush stores a sandbox's pending names. It must precede the sandbox's handover to another host.
func (n *Names) Flush(ctx context.Context, sandbox string) error {
	select {
	case n.flushing <- struct{}{}:
		defer func() { <-n.flushing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	n.mu.Lock()
	names := n.pending[sandbox]
	n.mu.Unlock()
	if names == nil {
		return nil
	}
	saved, err := n.Store.SaveLateDNSNames(ctx, n.HostID, sandbox, names)
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	rest := maps.Clone(n.pending[sandbox])
	if !saved {
		n.orphans[sandbox] = rest
		time.AfterFunc(orphanLife, func() {
			n.mu.Lock()
			defer n.mu.Unlock()
			delete(n.orphans, sandbox)
		})
		return n.setPending(sandbox, nil)
	}
	maps.DeleteFunc(rest, func(address netip.Addr, name string) bool { return names[address] == name })
	return n.setPending(sandbox, rest)
}

func (n *Names) keepWriting(ctx context.Context) {
	failing := false
	for tick := time.Tick(retryDelay); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		n.mu.Lock()
		sandboxes := slices.Collect(maps.Keys(n.pending))
		n.mu.Unlock()
		var err error
		for _, sandbox := range sandboxes {
			if err = n.Flush(ctx, sandbox); err != nil {
				break
			}
		}
		if err != nil && !failing && ctx.Err() == nil {
			n.Log.Warn("the database takes no names that sandboxes look up; they wait on disk", "dir", n.Dir, "error", err)
		}
		failing = err != nil
	}
}
