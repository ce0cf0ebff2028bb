package sandbox

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/broker"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/netlog"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// answerTimeout is how long a guest that has booted before gets to answer.
const answerTimeout = time.Minute

// owner is the right to change one sandbox.
type owner struct {
	*Service
	slot    *slot
	record  *store.Sandbox
	home    snapshot.Home
	passage passage
}

func (o *owner) guest() *guest { return o.peek(o.slot).guest }

// alive reports whether the sandbox has a VMM that has not ended.
func (o *owner) alive() bool {
	g := o.guest()
	return g != nil && g.machine.Process().Alive()
}

func (o *owner) usable() error {
	switch o.record.State {
	case api.SandboxFailed:
		return api.Errorf(api.CodeConflict, "sandbox %s has failed; delete it and create it again. The cause: %s", o.record.Name, o.record.Message)
	case api.SandboxDeleting:
		return api.Errorf(api.CodeConflict, "sandbox %s is being deleted; delete it again to finish", o.record.Name)
	}
	return nil
}

// holds reports whether a newer copy of the record still gives the sandbox to this owner.
func (o *owner) holds(r *store.Sandbox) bool {
	return r.HostID == o.HostID && r.Tenure == o.record.Tenure
}

// save durably changes the record.
func (o *owner) save(ctx context.Context, change func(*store.Sandbox)) error {
	saved, err := o.Store.Sandboxes.Update(ctx, o.record.TeamID, o.record.ID, func(r *store.Sandbox) error {
		if !o.holds(r) {
			return ErrMoved
		}
		before := *r
		change(r)
		followState(before.State, r)
		o.Rates.stamp(&before, r, store.Now())
		if !r.Away {
			r.StoredBytes = o.home.StoredBytes()
		}
		return followFiles(&before, r)
	})
	if err != nil {
		return err
	}
	if saved.State != o.record.State && saved.State.Settled() {
		o.Log.InfoContext(ctx, "sandbox "+string(saved.State), "sandbox", saved.Name, "id", saved.ID, "message", saved.Message)
	}
	before := o.record
	o.record = saved
	// After a clean pause the staged files say as much, until putAway.
	if before.State != api.SandboxPausing || saved.State != api.SandboxPaused || saved.Unflushed {
		o.keepNote()
	}
	o.auditState(ctx, before)
	o.capacity.follow(saved)
	o.steerPreparer(before)
	o.steerUpload(before)
	o.edit(o.slot, func(*slot) {})
	return nil
}

func (o *owner) setState(ctx context.Context, state api.SandboxState, message string) error {
	return o.save(ctx, func(r *store.Sandbox) {
		r.State, r.Message = state, message
		switch state {
		case api.SandboxPaused:
			r.MemorySaved, r.AgentKeys = true, nil
		case api.SandboxFailed:
			r.MemorySaved, r.AgentKeys = false, nil
		case api.SandboxRestarting:
			r.MemorySaved = false
		}
	})
}

func (o *owner) machineSpec() machine.Spec {
	r := o.record
	return machine.Spec{
		ID: r.ID, Home: o.home, Size: r.Size, RootSHA256: r.Origin.RootSHA256,
		Boot: protocol.Boot{PersistentPaths: r.Origin.PersistentPaths, Moves: r.Origin.Moves},
	}
}

func identityOf(r *store.Sandbox) protocol.Identity {
	id := protocol.Identity{Hostname: r.Name, MachineID: strings.ReplaceAll(r.ID, "-", ""), LogFiles: r.LogFiles, Defaults: r.Origin.Defaults}
	id.Env = map[string]string{}
	maps.Copy(id.Env, r.Origin.Defaults.Env)
	maps.Copy(id.Env, r.Env)
	for variable, binding := range r.Secrets {
		id.Env[variable] = binding.StandIn
	}
	secret.CompleteEnv(id.Env, r.Secrets)
	return id
}

// attach makes a machine the sandbox's guest, and connects it to the broker. The
// sandbox must be seen to be this host's during term, before the guest runs.
func (o *owner) attach(ctx context.Context, m *machine.Machine, term int64) error {
	team, id := o.record.TeamID, o.record.ID
	names, err := o.Gate.Names.Read(ctx, id)
	if err != nil {
		return err
	}
	g := &guest{machine: m, journal: m.Agent.Journal()}
	g.subject.Store(new(subjectOf(o.record)))
	g.fence.tenure = o.record.Tenure
	g.fence.term.Store(term)
	g.fence.leased.Store(o.record.Controls.Failover)
	m.Process().CopyConsole(o.Audit.Console(g.about))
	g.link, err = o.Gate.Connect(ctx, m.Net, bindingsOf(o.record), broker.Guest{
		Names:    names,
		SaveName: o.Gate.Names.Saver(id),
		Permit:   func() bool { return o.permits(&g.fence) },
		Fenced:   g.fence.leased.Load,
		Record: func(event api.NetworkEvent) {
			o.NetLog.Record(netlog.Caller{TeamID: team, ID: id, Name: g.about().SandboxName}, event)
		},
	})
	if err != nil {
		return err
	}
	o.edit(o.slot, func(s *slot) { s.guest = g })
	go o.watch(team, id, g)
	return nil
}

// watch notices a VMM that ends by itself. It ends with the VMM or the service.
func (s *Service) watch(team, id string, g *guest) {
	select {
	case <-s.life.Done():
		return
	case <-g.machine.Process().Exited():
	}
	g.machine.Agent.Close()
	// Taking ownership settles a sandbox whose VMM is gone.
	settle := func() error {
		_, err := s.own(s.life, team, id, func(context.Context, *owner) error { return nil })
		return err
	}
	err := settle()
	for ; store.IsUnavailable(err) && s.life.Err() == nil; err = settle() {
		time.Sleep(askAgainAfter)
	}
	if err != nil && s.life.Err() == nil && !overtaken(err) {
		s.Log.Error("record the end of a VM", "id", id, "error", err)
	}
}

// identify puts the record in force in the VM, and makes the guest ready for commands.
func (o *owner) identify(ctx context.Context, patience time.Duration) error {
	err := o.limitDisk(ctx)
	if err == nil {
		err = o.introduce(ctx, patience)
	}
	o.setReady(err == nil)
	return err
}

func (o *owner) limitDisk(ctx context.Context) error {
	return o.guest().machine.LimitDisk(ctx, o.record.Controls.DiskMiBPerSecond)
}

// introduce gives the guest its identity.
func (o *owner) introduce(ctx context.Context, patience time.Duration) error {
	warning, err := o.guest().machine.Identify(ctx, identityOf(o.record), patience)
	if warning != "" {
		o.Log.WarnContext(ctx, "a guest could not write its identity to disk", "sandbox", o.record.Name, "cause", warning)
	}
	if err == nil {
		o.guest().startCollecting(o.Audit)
	}
	return err
}

func (o *owner) setReady(ready bool) { o.edit(o.slot, func(s *slot) { s.ready = ready }) }

// detach ends the sandbox's VMM, whether or not this process knows of one.
func (o *owner) detach() error {
	g := o.guest()
	if g == nil {
		return o.Host.Driver.Remove(o.record.ID)
	}
	o.edit(o.slot, func(s *slot) { s.guest, s.ready = nil, false })
	g.stopCollecting()
	err := g.machine.Stop()
	g.link.Close()
	return err
}

// forgetProcesses fails the commands that are being followed.
func (o *owner) forgetProcesses(cause string) {
	o.edit(o.slot, func(s *slot) { s.life, s.lostTo, s.ready = s.life+1, cause, false })
}

// stop leaves a sandbox that should be running with only its disk, records why,
// and has it booted again.
func (o *owner) stop(ctx context.Context, cause string) error {
	o.forgetProcesses("stopped: " + cause)
	err := errors.Join(o.detach(), o.save(ctx, func(r *store.Sandbox) {
		r.State, r.Message, r.MemorySaved, r.AgentKeys = api.SandboxStopped, cause, false, nil
		crashed(r, store.Now())
	}))
	if err != nil {
		return err
	}
	return o.home.DropMemory()
}
