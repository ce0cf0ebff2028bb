package server

import (
	"cmp"
	"crypto/rand"
	"errors"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// maxOffers is how many hosts are asked to make one sandbox.
const maxOffers = 4

// readCreate decodes a create's body, and leaves it to be read again. It reports
// whether the request's idempotency key has made its object already.
func (x *routed) readCreate(spec any) (made bool, err error) {
	x.exchange.Keep(keptBytes)
	reading := x.route
	reading.handle = func(c call) error { return c.decode(spec) }
	if err := x.whileAuthorized(reading, x.call); err != nil {
		return false, err
	}
	return x.made(spec)
}

func (x *routed) made(spec any) (bool, error) {
	x.exchange.Rewind() // all that can be decoded is kept
	claim, err := x.claimOf(x.call, spec)
	if err != nil || claim.Key == "" {
		return false, err
	}
	id, err := x.Store.Claimed(x.call.ctx, x.call.team, claim)
	return id != "", err
}

// onBestHost has a sandbox made by the first host that takes it.
func (x *routed) onBestHost() error {
	if x.forwarded() {
		return x.local()
	}
	var spec api.SandboxSpec
	made, err := x.readCreate(&spec)
	if err != nil {
		return err
	}
	if made {
		return x.local()
	}
	// With a key, no host makes a second sandbox after one whose answer was lost.
	if header := x.call.Request().Header; header.Get(api.HeaderIdempotencyKey) == "" {
		header.Set(api.HeaderIdempotencyKey, rand.Text())
	}
	hosts, err := x.place(x.call.ctx, x.call.team, spec)
	if err == nil {
		err = x.offer(hosts[:min(len(hosts), maxOffers)])
	}
	if err == nil || x.call.Response().Committed {
		return err
	}
	// A host whose answer was lost may have made it, and so may a repeat that took the last room.
	if made, _ := x.made(spec); made {
		return x.local()
	}
	return err
}

// offer asks hosts in turn. If none takes the sandbox, it returns the most telling refusal.
func (x *routed) offer(hosts []*store.Host) error {
	var unsure, passing, full, absent error
	for _, host := range hosts {
		var err error
		if x.exchange.Rewind(); host.ID == x.Router.ID() {
			err = x.local()
		} else {
			err = x.Router.To(host, x.exchange)
		}
		refusal, explained := errors.AsType[*api.Error](err)
		switch {
		case api.HasCode(err, api.CodeHostFailed):
			unsure = cmp.Or(unsure, err)
		case !explained || !declines(refusal.Code):
			return err
		case refusal.Code == api.CodeUnavailable:
			absent = cmp.Or(absent, err)
		case refusal.Temporary:
			passing = cmp.Or(passing, err)
		default:
			full = cmp.Or(full, err)
		}
	}
	// A host that is away may have room when it is back, so a repeat is worth more than the others' refusals.
	return cmp.Or(unsure, passing, absent, full, api.Errorf(api.CodeNoCapacity, "no host takes sandboxes; see `ingle host list`"))
}
