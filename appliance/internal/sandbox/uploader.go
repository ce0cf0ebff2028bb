package sandbox

import (
	"context"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/bell"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	// laneWidth is how many uploads of checkpoints, and how many others, run at a time.
	laneWidth = 2
	// maxUploadBackoff is the longest that a failed upload waits.
	maxUploadBackoff = 15 * time.Second
	// shutdownUploads is how long a host that shuts down gives its last uploads.
	shutdownUploads = 5 * time.Minute
)

// uploader chooses what is uploaded next. Checkpoints have a lane of their own,
// so that no backlog makes a failover lose more.
type uploader struct {
	due bell.Bell

	mu sync.Mutex
	// sending has the object that is being uploaded for each sandbox in a lane.
	// One at a time lets each build on the last.
	sending [2]map[string]string
	// failures are those of the objects that are still waiting, by ID.
	failures map[string]failure
}

type failure struct {
	count   int
	retryAt time.Time
}

// shipment is one thing to upload.
type shipment struct {
	id, name, sandboxID string
	lane                int
	send                func(context.Context) error
}

func newUploader() *uploader {
	return &uploader{due: bell.New(), sending: [2]map[string]string{{}, {}}, failures: map[string]failure{}}
}

// backlog lists what is to be uploaded, in order. A sandbox's newest checkpoint comes before its older ones.
func (s *Service) backlog(ctx context.Context) (shipments []shipment, _ error) {
	snapshots, sandboxes, err := s.Store.NotUploaded(ctx, s.HostID)
	for _, r := range sandboxes {
		shipments = append(shipments, shipment{r.ID, r.Name, r.ID, 0, func(ctx context.Context) error { return s.uploadSandbox(ctx, r) }})
	}
	var newest, older []shipment
	seen := map[string]bool{}
	for _, r := range snapshots {
		next := shipment{r.ID, r.Name, r.SandboxID, 0, func(ctx context.Context) error { return s.uploadSnapshot(ctx, r) }}
		switch {
		case !r.Checkpoint:
			shipments = append(shipments, next)
		case seen[r.SandboxID]:
			next.lane = 1
			older = append(older, next)
		default:
			// Those that have waited longest go first, so that each sandbox gets its turn.
			next.lane, seen[r.SandboxID] = 1, true
			newest = append([]shipment{next}, newest...)
		}
	}
	return append(append(shipments, newest...), older...), err
}

// startUploads starts as much of the backlog as there is room for.
func (s *Service) startUploads(ctx context.Context) error {
	shipments, err := s.backlog(ctx)
	if err != nil {
		return err
	}
	u := s.uploader
	u.mu.Lock()
	defer u.mu.Unlock()
	failures := map[string]failure{}
	for _, next := range shipments {
		last, failed := u.failures[next.id]
		if failed {
			failures[next.id] = last
		}
		lane := u.sending[next.lane]
		if len(lane) == laneWidth || lane[next.sandboxID] != "" || time.Now().Before(last.retryAt) || s.enter() != nil {
			continue
		}
		lane[next.sandboxID] = next.id
		go func() {
			defer s.work.Done()
			s.finishUpload(next, next.send(ctx))
		}()
	}
	u.failures = failures
	return nil
}

func (s *Service) finishUpload(sent shipment, err error) {
	u := s.uploader
	u.mu.Lock()
	defer u.mu.Unlock()
	defer u.due.Ring()
	delete(u.sending[sent.lane], sent.sandboxID)
	if err == nil || s.life.Err() != nil {
		delete(u.failures, sent.id)
		return
	}
	count := u.failures[sent.id].count
	wait := min(time.Second<<min(count, 10), maxUploadBackoff)
	u.failures[sent.id] = failure{count + 1, time.Now().Add(wait)}
	time.AfterFunc(wait, u.due.Ring)
	if count == 0 && !overtaken(err) && !store.IsUnavailable(err) {
		s.Log.Warn("an upload failed, and will be tried again", "name", sent.name, "id", sent.id, "cause", err)
	}
}

// isSending reports whether a checkpoint is being uploaded.
func (u *uploader) isSending(r *store.Snapshot) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.sending[1][r.SandboxID] == r.ID
}

// FinishUploads gives a host that is shutting down some time to upload its paused
// sandboxes. It gives up once an upload has failed.
func (s *Service) FinishUploads(ctx context.Context) {
	if s.Parcels == nil {
		return
	}
	for deadline := time.Now().Add(shutdownUploads); time.Now().Before(deadline); time.Sleep(250 * time.Millisecond) {
		_, sandboxes, err := s.Store.NotUploaded(ctx, s.HostID)
		s.uploader.mu.Lock()
		failing := len(s.uploader.failures) > 0
		s.uploader.mu.Unlock()
		if err != nil || failing || len(sandboxes) == 0 {
			return
		}
	}
}
