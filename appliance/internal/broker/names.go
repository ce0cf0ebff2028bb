package broker

import (
	"container/list"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/ingle-sh/ingle/appliance/internal/egress"
	guest "github.com/ingle-sh/ingle/guest/protocol"
)

// The addresses that mean something only inside a sandbox.
var (
	reserved = netip.MustParsePrefix("198.18.0.0/15")
	gateway  = netip.MustParseAddr(guest.GatewayIP)
	// synthetic has those for allowed names.
	synthetic = netip.MustParsePrefix("198.19.0.0/16")
	// deadEnds has those for refused names. Connections to them are told why.
	deadEnds = netip.MustParsePrefix("198.18.128.0/17")
)

type binding struct {
	name string
	addr netip.Addr
}

// nameTable gives each name that a guest looks up an address of its own. When
// it is full, a new name takes the address of the one least recently used.
type nameTable struct {
	limit int // well below the size of its network
	save  func(string, netip.Addr) error

	mu     sync.Mutex
	recent list.List // of binding, the most recently used first
	byName map[string]*list.Element
	byAddr map[netip.Addr]*list.Element
	next   netip.Addr // no address below this is free
}

func newNameTable(network netip.Prefix, limit int, saved map[string]netip.Addr, save func(string, netip.Addr) error) *nameTable {
	t := &nameTable{
		limit: limit, save: save, next: network.Addr(),
		byName: map[string]*list.Element{}, byAddr: map[netip.Addr]*list.Element{},
	}
	for _, text := range slices.Sorted(maps.Keys(saved)) {
		addr := saved[text].Unmap()
		if name, err := egress.NormalHost(text); err == nil && network.Contains(addr) && t.byName[name] == nil {
			t.bind(name, addr)
		}
	}
	return t
}

// name returns the name that addr was given for.
func (t *nameTable) name(addr netip.Addr) (string, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.byAddr[addr]
	if e == nil {
		return "", false
	}
	t.recent.MoveToFront(e)
	return e.Value.(binding).name, true
}

// address returns the address of name, and saves it first if it is new. Only
// one goroutine may call it: the lock is not held while saving, so that
// connections do not wait for the disk.
func (t *nameTable) address(name string) (netip.Addr, error) {
	addr, known := t.choose(name)
	if known {
		return addr, nil
	}
	if t.save != nil {
		if err := t.save(name, addr); err != nil {
			return netip.Addr{}, err
		}
	}
	t.bind(name, addr)
	return addr, nil
}

func (t *nameTable) choose(name string) (addr netip.Addr, known bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.byName[name]; e != nil {
		t.recent.MoveToFront(e)
		return e.Value.(binding).addr, true
	}
	if t.recent.Len() >= t.limit {
		return t.recent.Back().Value.(binding).addr, false
	}
	// Some programs take an address that ends in 0 or 255 for a network's.
	for t.byAddr[t.next] != nil || t.next.As4()[3] == 0 || t.next.As4()[3] == 255 {
		t.next = t.next.Next()
	}
	return t.next, false
}

func (t *nameTable) bind(name string, addr netip.Addr) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := t.byAddr[addr]; old != nil {
		delete(t.byName, t.recent.Remove(old).(binding).name)
	}
	e := t.recent.PushFront(binding{name, addr})
	t.byName[name], t.byAddr[addr] = e, e
}
