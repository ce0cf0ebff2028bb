package chaos

import (
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/ingle-sh/ingle/appliance/api"
)

// enoughSnapshots bounds the disk that a run takes.
const enoughSnapshots = 6

// pool holds the snapshots, which one worker may delete as another restores them.
type pool struct {
	mu        sync.Mutex
	snapshots []*snapshot
}

func (p *pool) full() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.snapshots) >= enoughSnapshots
}

func (p *pool) share(s *snapshot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.snapshots = append(p.snapshots, s)
}

func (p *pool) drop(s *snapshot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.snapshots = slices.DeleteFunc(p.snapshots, func(other *snapshot) bool { return other == s })
}

// pick returns a snapshot that suits, by preference one never restored, or nil.
func (p *pool) pick(random *rand.Rand, suits func(*snapshot) bool) *snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	var picked *snapshot
	for _, i := range random.Perm(len(p.snapshots)) {
		if s := p.snapshots[i]; !s.doubtful && suits(s) && (picked == nil || picked.restored) {
			picked = s
		}
	}
	return picked
}

// doom returns the oldest snapshot that has been restored, for deletion, or nil.
func (p *pool) doom() *snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.snapshots {
		if s.restored && !s.doubtful {
			s.doubtful = true
			return s
		}
	}
	return nil
}

// overtaken reports whether a call was refused because its snapshot had just been deleted.
func (p *pool) overtaken(s *snapshot, err error) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return s.doubtful && api.HasCode(err, api.CodeInvalid)
}
