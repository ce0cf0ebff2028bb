package template

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"sync"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/broker"
	"github.com/ingle-sh/ingle/appliance/internal/grant"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/startup"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// inheritCommands gives a build those of its parent's commands that its spec
// leaves out. A parent's ready command is of no use to another start command.
func inheritCommands(b, parent *store.Build) {
	own := b.Spec.Startup
	if own.StartCmd == "" {
		own = api.Startup{
			StartCmd: parent.Startup.StartCmd, ReadyCmd: cmp.Or(own.ReadyCmd, parent.Startup.ReadyCmd),
			ReadyTimeoutSeconds: cmp.Or(own.ReadyTimeoutSeconds, parent.Startup.ReadyTimeoutSeconds),
		}
	}
	b.Startup, b.AgentCmd = own, cmp.Or(b.Spec.AgentCmd, parent.AgentCmd)
}

func hasStartup(b *store.Build) bool { return b.Startup.StartCmd != "" || b.Startup.ReadyCmd != "" }

// namesFile has the addresses that a shape's memory may hold, by name.
func namesFile(shape snapshot.Home) string { return filepath.Join(string(shape), "names.json") }

// startAndAwait runs a version's start command in a shape's machine until it is
// ready, with the build's egress and no secrets. The machine is then cut off.
func (s *Service) startAndAwait(ctx context.Context, m *machine.Machine, o shapeOrder, home snapshot.Home) error {
	ctx, cancel := m.Process().Bound(ctx)
	defer cancel()
	var mu sync.Mutex
	names := map[string]netip.Addr{}
	bindings := grant.Bindings{TeamID: o.team, Policies: o.Policies, Egress: o.Egress}
	link, err := s.Gate.Connect(ctx, m.Net, bindings, broker.Guest{Record: o.record, SaveName: func(name string, address netip.Addr) error {
		mu.Lock()
		defer mu.Unlock()
		maps.DeleteFunc(names, func(_ string, old netip.Addr) bool { return old == address })
		names[name] = address
		return nil
	}})
	if err != nil {
		return err
	}
	o.progress("running start_cmd and waiting until it is ready")
	if err = startup.Start(ctx, m.Agent.Source(), api.CommandTemplateStart, o.Startup.StartCmd, nil); err == nil {
		err = startup.AwaitReady(ctx, m.Agent.Source(), api.CommandTemplateStart, o.Startup)
	}
	link.Close()
	if err != nil {
		return err
	}
	mu.Lock()
	defer mu.Unlock()
	encoded, err := json.Marshal(names)
	if err != nil {
		return err
	}
	return atomicfile.Write(namesFile(home), encoded, 0o600)
}

func readNames(shape snapshot.Home) (names map[string]netip.Addr, _ error) {
	encoded, err := os.ReadFile(namesFile(shape))
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(encoded, &names)
	return names, err
}
