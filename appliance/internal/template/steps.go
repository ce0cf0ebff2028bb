package template

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/broker"
	"github.com/ingle-sh/ingle/appliance/internal/grant"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// addUser takes the name as its argument, and does without useradd where an image has none.
const addUser = `id -u "$1" >/dev/null 2>&1 && exit
mkdir -p /home
shell=$(command -v bash || echo /bin/sh)
command -v useradd >/dev/null && exec useradd -m -s "$shell" "$1"
id=1000
while grep -qs ":$id:" /etc/passwd /etc/group; do id=$((id + 1)); done
printf '%s\n' "$1:x:$id:$id::/home/$1:$shell" >>/etc/passwd
printf '%s\n' "$1:x:$id:" >>/etc/group
mkdir -p "/home/$1" && chown "$id:$id" "/home/$1"`

// runSteps runs the steps in a microVM, and adds what they changed as a layer.
func (b *builder) runSteps(ctx context.Context) (err error) {
	b.say("booting the build machine")
	home := snapshot.Home(filepath.Join(b.scratch(), "machine"))
	if err := home.Create(ctx, b.dirs.root(b.build.ID), b.Host.Guest, b.build.Size.DiskMiB); err != nil {
		return err
	}
	m, err := b.Host.Boot(ctx, machine.Spec{ID: newMachineID(), Home: home, Size: b.build.Size, Boot: protocol.Boot{Build: true}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Stop()) }()
	ctx, cancel := m.Process().Bound(ctx)
	defer cancel()
	bindings := grant.Bindings{TeamID: b.run.template.TeamID, Policies: b.build.Policies}
	link, err := b.Gate.Connect(ctx, m.Net, bindings, broker.Guest{Record: b.noteEgress})
	if err != nil {
		return err
	}
	defer link.Close()
	if err := m.Run(ctx); err != nil {
		return err
	}

	for i, step := range b.build.Spec.Steps {
		if _, err := m.Identify(ctx, anonymous(b.build), machine.BootTimeout); err != nil {
			return err
		}
		b.say(fmt.Sprintf("step %d of %d: %s", i+1, len(b.build.Spec.Steps), summary(step)))
		if err := b.runStep(ctx, m, step); err != nil {
			return fmt.Errorf("%s (%s): %w", api.Index("steps", i), summary(step), err)
		}
	}

	b.say("saving the changes")
	if err := m.Agent.Halt(ctx); err != nil {
		return err
	}
	layer, err := m.Agent.Layer(ctx)
	if err != nil {
		return err
	}
	defer layer.Close()
	return b.receiveLayer(layer)
}

// noteEgress makes the build's log its network log too, so that a refusal
// stands beside the output of the step that it broke.
func (b *builder) noteEgress(event api.NetworkEvent) {
	if event.Verdict != api.VerdictAllowed {
		b.log.note("egress %s (see the template's egress_policies): %s", event.Verdict, event.Reason)
	} else if event.Kind == api.NetworkConnection {
		b.log.note("egress allowed: %s:%d", event.Host, event.Port)
	}
}

func summary(step api.Step) string {
	switch {
	case step.Run != "":
		line, _, _ := strings.Cut(strings.TrimSpace(step.Run), "\n")
		return "run " + untrusted.Head(line, 60)
	case step.Workdir != "":
		return "workdir " + untrusted.Head(step.Workdir, 60)
	case step.User != "":
		return "user " + untrusted.Head(step.User, 60)
	}
	return "env"
}

func (b *builder) runStep(ctx context.Context, m *machine.Machine, step api.Step) error {
	defaults := &b.build.Defaults
	switch {
	case step.Run != "":
		err := b.command(ctx, m, protocol.Command{Args: []string{"/bin/sh", "-c", step.Run}})
		if err != nil && strings.Contains(step.Run, "\r\n") {
			err = fmt.Errorf("%w\nThe script has Windows line endings (CRLF), which the shell takes as part of each line; save it with LF", err)
		}
		return err
	case step.Workdir != "":
		if path.IsAbs(step.Workdir) {
			defaults.WorkingDir = "/"
		}
		defaults.WorkingDir = path.Join("/", defaults.WorkingDir, step.Workdir)
		return m.Agent.MakeDirectory(ctx, defaults.WorkingDir, "")
	case step.User != "":
		defaults.User = step.User
		name, _, _ := strings.Cut(step.User, ":")
		if _, err := strconv.Atoi(name); err == nil || name == "root" {
			return nil
		}
		return b.command(ctx, m, protocol.Command{Args: []string{"/bin/sh", "-c", addUser, "sh", name}, Defaults: protocol.Defaults{User: "root"}})
	}
	if defaults.Env == nil {
		defaults.Env = map[string]string{}
	}
	maps.Copy(defaults.Env, step.Env)
	return nil
}

func (b *builder) command(ctx context.Context, m *machine.Machine, command protocol.Command) error {
	b.log.forgetTail()
	exit, err := m.Agent.Run(ctx, command, b.log)
	if err != nil {
		return m.Process().Explain(err)
	}
	if exit.Code == 0 {
		return nil
	}
	if tail := b.log.lastOutput(); tail != "" {
		return fmt.Errorf("exit code %d; its output ends:\n%s", exit.Code, tail)
	}
	return fmt.Errorf("exit code %d, with no output", exit.Code)
}
