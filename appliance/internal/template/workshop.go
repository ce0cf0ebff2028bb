package template

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/broker"
	"github.com/ingle-sh/ingle/appliance/internal/grant"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/netlog"
	"github.com/ingle-sh/ingle/appliance/internal/place"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/startup"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// addUser takes the name as its argument, and does without useradd where an image has none.
// A group that has the name already, as Ubuntu's "operator" does, becomes the user's.
const addUser = `id -u "$1" >/dev/null 2>&1 && exit
mkdir -p /home
shell=$(command -v bash || echo /bin/sh)
gid=$(cat /etc/group 2>/dev/null | while IFS=: read -r name _ gid _; do [ "$name" != "$1" ] || { echo "$gid"; break; }; done)
command -v useradd >/dev/null && exec useradd -m -s "$shell" ${gid:+-g "$gid"} "$1"
id=1000
while grep -qs ":$id:" /etc/passwd /etc/group; do id=$((id + 1)); done
printf '%s\n' "$1:x:$id:${gid:-$id}::/home/$1:$shell" >>/etc/passwd
[ -n "$gid" ] || printf '%s\n' "$1:x:$id:" >>/etc/group
mkdir -p "/home/$1" && chown "$id:${gid:-$id}" "/home/$1"`

// workshop is the microVM that a build's steps run in.
type workshop struct {
	*builder
	machine *machine.Machine
	link    *grant.Link
}

// openWorkshop boots the build's root image, which has the defaults.
func (b *builder) openWorkshop(ctx context.Context, defaults protocol.Defaults) (*workshop, error) {
	home := snapshot.Home(filepath.Join(b.scratch(), "machine"))
	if err := home.Create(ctx, b.dirs.root(b.build.ID), b.Host.Guest, b.build.Size.DiskMiB); err != nil {
		return nil, err
	}
	m, err := b.Host.Boot(ctx, machine.Spec{ID: newMachineID(), Home: home, Size: b.build.Size, Boot: protocol.Boot{Build: true}})
	if err != nil {
		return nil, err
	}
	w := &workshop{builder: b, machine: m}
	bindings := grant.Bindings{TeamID: b.run.template.TeamID, Policies: b.build.Policies, Egress: b.build.Egress, Secrets: b.build.Secrets}
	if w.link, err = b.Gate.Connect(ctx, m.Net, bindings, broker.Guest{Record: b.noteEgress}); err != nil {
		return nil, errors.Join(err, m.Stop())
	}
	if err = m.Run(ctx); err == nil {
		_, err = m.Identify(ctx, anonymous(defaults), machine.BootTimeout)
	}
	if err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

func (w *workshop) close() error {
	w.link.Close()
	return w.machine.Stop()
}

// noteEgress makes the build's log its network log too, so that a refusal
// stands beside the output of the step that it broke.
func (b *builder) noteEgress(event api.NetworkEvent) {
	b.NetLog.Record(netlog.Caller{ID: b.run.template.ID, Name: b.run.template.Name, Template: true}, event)
	if event.Verdict != api.VerdictAllowed {
		b.log.note("egress %s (see the template's egress and egress_policies): %s", event.Verdict, event.Reason)
	} else if event.Kind == api.NetworkConnection {
		b.log.note("egress allowed: %s:%d", event.Host, event.Port)
	}
}

// restore repeats the changes of earlier steps.
func (w *workshop) restore(ctx context.Context, layers []string) error {
	ctx, cancel := w.machine.Process().Bound(ctx)
	defer cancel()
	for _, layer := range layers {
		f, err := os.Open(layer)
		if err != nil {
			return err
		}
		if err := errors.Join(w.machine.Agent.ApplyLayer(ctx, f), f.Close()); err != nil {
			return w.machine.Process().Explain(err)
		}
	}
	return w.machine.Agent.SkipLayer(ctx)
}

// perform runs a step, ends the processes that it leaves, and returns its layer.
func (w *workshop) perform(ctx context.Context, step api.Step) (io.ReadCloser, error) {
	bound, cancel := w.machine.Process().Bound(ctx)
	defer cancel()
	if _, err := w.machine.Identify(bound, anonymous(w.build.Defaults), machine.BootTimeout); err != nil {
		return nil, err
	}
	if err := w.change(bound, step); err != nil {
		return nil, err
	}
	if err := w.machine.Agent.Halt(bound); err != nil {
		return nil, w.machine.Process().Explain(err)
	}
	return w.machine.Agent.Layer(ctx)
}

func (w *workshop) change(ctx context.Context, step api.Step) error {
	switch {
	case step.Run != "":
		return w.command(ctx, protocol.Command{Args: startup.Script(step.Run), Defaults: protocol.Defaults{Env: w.stepEnv()}})
	case step.Copy != nil:
		return w.copy(ctx, step.Copy)
	case step.Workdir != "":
		return w.machine.Agent.MakeDirectory(ctx, after(w.build.Defaults, step).WorkingDir, "")
	}
	name, _, _ := strings.Cut(step.User, ":")
	if _, err := strconv.Atoi(name); err == nil || name == "root" {
		return nil
	}
	return w.command(ctx, protocol.Command{Args: []string{"/bin/sh", "-c", addUser, "sh", name}, Defaults: protocol.Defaults{User: "root"}})
}

func (w *workshop) copy(ctx context.Context, c *api.Copy) (err error) {
	upload := ""
	if c.SHA256 != "" {
		if upload, err = w.bringArchive(ctx, w.run.template.TeamID, c.SHA256, "copy.sha256", background(w.say)); err != nil {
			return err
		}
	}
	return place.File(ctx, w.machine.Agent, c.Destination, c.File, upload)
}

// stepEnv adds the build's stand-ins, which must stay out of its defaults.
func (w *workshop) stepEnv() map[string]string {
	env := map[string]string{}
	maps.Copy(env, w.build.Defaults.Env)
	for variable, binding := range w.build.Secrets {
		env[variable] = binding.StandIn
	}
	secret.CompleteEnv(env, w.build.Secrets)
	return env
}

func (w *workshop) command(ctx context.Context, command protocol.Command) error {
	w.log.forgetTail()
	exit, err := w.machine.Agent.Run(ctx, command, w.log)
	if err != nil {
		return w.machine.Process().Explain(err)
	}
	if exit.Code == 0 {
		return nil
	}
	if tail := w.log.lastOutput(); tail != "" {
		return fmt.Errorf("exit code %d; its output ends:\n%s", exit.Code, tail)
	}
	return fmt.Errorf("exit code %d, with no output", exit.Code)
}
