package ssh

import (
	"sync"

	"github.com/ingle-sh/ingle/appliance/api"
)

// These hold for all of a sandbox's clients together, since each channel can
// make the appliance buffer 2 MiB.
const (
	maxConnections = 64
	maxChannels    = 128
)

// quotas has an entry for each sandbox that has a connection.
type quotas struct {
	mu        sync.Mutex
	bySandbox map[string]*quota
}

type quota struct {
	connections int
	channels    chan struct{}
}

// admit counts a connection until leave, and returns the sandbox's slots for channels.
func (q *quotas) admit(sandboxID string) (channels chan struct{}, leave func(), err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bySandbox == nil {
		q.bySandbox = map[string]*quota{}
	}
	held := q.bySandbox[sandboxID]
	if held == nil {
		held = &quota{channels: make(chan struct{}, maxChannels)}
		q.bySandbox[sandboxID] = held
	}
	if held.connections == maxConnections {
		return nil, nil, api.Errorf(api.CodeNoCapacity, "the sandbox has %d SSH connections, which is the limit; close some", maxConnections)
	}
	held.connections++
	return held.channels, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if held.connections--; held.connections == 0 {
			delete(q.bySandbox, sandboxID)
		}
	}, nil
}
