// Package watch carries a change of a secret, a policy, a team's default or the
// ceiling to the hosts of a fleet whose guests depend on it.
//
// A host has a row in the database for each such subject. The host that makes a
// change marks those rows, and waits for their hosts, which look each second.
// Less often they compare each subject with what they have in force, which finds
// a change whose host died before it could mark anything. A host with no guests
// has no rows, and asks nothing.
package watch

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// pace is how often a host looks, and how long it waits.
type pace struct {
	look, compare time.Duration
	// patience bounds an announcement, and one query of a look.
	patience time.Duration
}

var usualPace = pace{look: time.Second, compare: 15 * time.Second, patience: 4 * time.Second}

// Config is what a Watcher needs.
type Config struct {
	Store  *store.Store
	HostID string
	// Apply puts a subject's present state in force on this host, or else denies what depends on it.
	Apply func(subject string)
	Log   *slog.Logger
}

// Watcher is one host's part. A nil Watcher, which is a single host's, does nothing.
type Watcher struct {
	Config
	pace    pace
	stop    context.CancelFunc
	looking sync.WaitGroup

	// editing is held from a look at held until the rows agree with it.
	editing chan struct{}

	mu sync.Mutex
	// held counts the holds of each subject.
	held map[string]int
	// rows has the subjects that are known to have one.
	rows map[string]bool
}

// Start returns a Watcher, which works until Close, or nil outside a fleet.
func Start(config Config) *Watcher { return start(config, usualPace) }

func start(config Config, p pace) *Watcher {
	if !config.Store.Shared() {
		return nil
	}
	w := &Watcher{Config: config, pace: p, editing: make(chan struct{}, 1), held: map[string]int{}, rows: map[string]bool{}}
	var life context.Context
	life, w.stop = context.WithCancel(context.Background())
	w.looking.Go(func() { w.keepLooking(life) })
	return w
}

// Close returns once Apply will not be called again.
func (w *Watcher) Close() {
	if w != nil {
		w.stop()
		w.looking.Wait()
	}
}

// Hold has Apply told of each change to subjects from its return until release
// is called. So what is read after it returns stays current.
func (w *Watcher) Hold(ctx context.Context, subjects []string) (release func(), err error) {
	if w == nil {
		return func() {}, nil
	}
	count := func(by int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, subject := range subjects {
			if w.held[subject] += by; w.held[subject] == 0 {
				delete(w.held, subject)
			}
		}
	}
	count(1)
	if err := w.addRows(ctx, subjects); err != nil {
		count(-1)
		return nil, err
	}
	return sync.OnceFunc(func() { count(-1) }), nil
}

// lacking returns the subjects that are not known to have a row.
func (w *Watcher) lacking(subjects []string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(subjects), func(subject string) bool { return w.rows[subject] })
}

func (w *Watcher) edit(ctx context.Context, change func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*w.pace.patience)
	defer cancel()
	select {
	case w.editing <- struct{}{}:
		defer func() { <-w.editing }()
		return change(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// addRows is for subjects that are held.
func (w *Watcher) addRows(ctx context.Context, subjects []string) error {
	if subjects = w.lacking(subjects); len(subjects) == 0 {
		return nil
	}
	return w.edit(ctx, func(ctx context.Context) error {
		if err := w.Store.AddWatches(ctx, w.HostID, subjects); err != nil {
			return err
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, subject := range subjects {
			w.rows[subject] = true
		}
		return nil
	})
}

// removeRows removes those of subjects that are not held.
func (w *Watcher) removeRows(ctx context.Context, subjects []string) error {
	return w.edit(ctx, func(ctx context.Context) error {
		w.mu.Lock()
		subjects = slices.DeleteFunc(subjects, func(subject string) bool { return w.held[subject] > 0 })
		for _, subject := range subjects {
			delete(w.rows, subject)
		}
		w.mu.Unlock()
		if len(subjects) == 0 {
			return nil
		}
		return w.Store.RemoveWatches(ctx, w.HostID, subjects)
	})
}

func (w *Watcher) keepLooking(ctx context.Context) {
	var compared time.Time
	// unsure is true at first, since the last process may have left rows, and after a failure.
	unsure, failing := true, false
	for tick := time.Tick(w.pace.look); ; {
		w.mu.Lock()
		idle := len(w.rows) == 0
		w.mu.Unlock()
		var err error
		switch {
		case unsure, !idle && time.Since(compared) >= w.pace.compare:
			compared, err = time.Now(), w.compare(ctx)
		case !idle:
			_, err = w.catchUp(ctx, w.Store.AnnouncedWatches)
		}
		if err != nil && !failing && ctx.Err() == nil {
			w.Log.Warn("cannot learn of changes to policies and secrets; guests keep what they have until the database answers", "error", err)
		}
		unsure, failing = err != nil, err != nil
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

// catchUp applies the watches that are behind, and returns the subjects of all that list gave.
func (w *Watcher) catchUp(ctx context.Context, list func(context.Context, string) ([]store.Watch, error)) (subjects []string, _ error) {
	listing, cancel := context.WithTimeout(ctx, w.pace.patience)
	defer cancel()
	watches, err := list(listing, w.HostID)
	if err != nil {
		return nil, err
	}
	for _, watch := range watches {
		subjects = append(subjects, watch.Subject)
		if watch.Behind {
			// The rest are applied even if the database has gone, since they are known changes.
			if w.Apply(watch.Subject); err == nil {
				err = w.Store.ApplyWatch(ctx, w.HostID, watch)
			}
		}
	}
	return subjects, err
}

// compare applies every change, announced or not, and brings the rows in line with what is held.
func (w *Watcher) compare(ctx context.Context) error {
	w.mu.Lock()
	lost := maps.Clone(w.rows)
	w.mu.Unlock()
	subjects, err := w.catchUp(ctx, w.Store.Watches)
	if err != nil {
		return err
	}
	// A row is lost to a removal that timed out and took effect later, or to a restored database.
	for _, subject := range subjects {
		delete(lost, subject)
	}
	if len(lost) > 0 {
		missing := slices.Collect(maps.Keys(lost))
		err = w.Store.AddWatches(ctx, w.HostID, missing)
		for _, subject := range missing {
			w.Apply(subject)
		}
		if err != nil {
			return err
		}
	}
	return w.removeRows(ctx, subjects)
}
