package watch

import (
	"context"
	"time"
)

// Announce tells the other hosts of a change that has been committed. It returns
// once those that serve have it in force, or after a few seconds. A host that it
// does not reach finds the change by itself.
func (w *Watcher) Announce(subject string) {
	if w == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), w.pace.patience)
	defer cancel()
	announcement, err := w.Store.Announce(ctx, w.HostID, subject)
	if err != nil {
		w.Log.Warn("other hosts were not told of a change, and will find it later", "id", subject, "error", err)
		return
	}
	var late []string
	for tick := time.Tick(w.pace.look / 10); ; {
		if hosts, err := w.Store.YetToApply(ctx, announcement); err == nil {
			if late = hosts; len(late) == 0 {
				return
			}
		}
		select {
		case <-tick:
		case <-ctx.Done():
			w.Log.Warn("some hosts have yet to confirm a change", "id", subject, "hosts", late[:min(len(late), 10)])
			return
		}
	}
}
