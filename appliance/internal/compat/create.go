package compat

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	// vendorHome is where the vendor's commands run, unless their template names a directory.
	vendorHome      = "/home/user"
	defaultTemplate = systemPrefix + "base"
	maxVendorName   = 64
	// finishWithin bounds the calls that go on after their caller has left.
	finishWithin = 5 * time.Minute
)

type createRequest struct {
	Name         string            `json:"name"`
	FromTemplate string            `json:"from_template"`
	FromSnapshot string            `json:"from_snapshot"`
	EnvVars      map[string]string `json:"env_vars"`
	Secrets      map[string]string `json:"secrets"`
	VCPU         int               `json:"vcpu"`
	MemoryMiB    int               `json:"memory_mib"`
	settings
}

// spec translates all but the request's source. Its metadata is not nil.
func (req createRequest) spec() (api.SandboxSpec, error) {
	spec := api.SandboxSpec{Name: req.Name, Env: req.EnvVars, Metadata: map[string]string{}, Size: api.Size{VCPU: req.VCPU, MemoryMiB: req.MemoryMiB}}
	if length := utf8.RuneCountInString(req.Name); length < 1 || length > maxVendorName {
		return spec, api.Invalid("name", "has %d characters; use 1 to %d", length, maxVendorName)
	}
	if req.FromTemplate != "" && req.FromSnapshot != "" {
		return spec, api.Invalid("from_snapshot", "does not go with from_template; give one of the two")
	}
	update, err := req.update(nil)
	if err != nil {
		return spec, err
	}
	spec.PauseAfterSeconds = *cmp.Or(update.PauseAfterSeconds, new(0))
	spec.DeleteAfterPausedSeconds = *cmp.Or(update.DeleteAfterPausedSeconds, new(0))
	spec.Metadata = *cmp.Or(update.Metadata, &spec.Metadata)
	if spec.Egress = update.Egress; spec.Egress != nil {
		// A fork would add its source's policies to the list that was asked for.
		spec.EgressPolicies = []string{}
	}
	if req.Secrets != nil {
		spec.Secrets = map[string]string{}
		for variable, name := range req.Secrets {
			spec.Secrets[variable] = secretName(name)
		}
	}
	return spec, api.CheckEnv("env_vars", req.EnvVars)
}

// fromTemplate completes a spec, and returns its template.
func (c *call) fromTemplate(req createRequest, spec *api.SandboxSpec) (*api.Template, error) {
	t, err := c.findTemplate(cmp.Or(req.FromTemplate, defaultTemplate))
	if err != nil {
		return nil, err
	}
	if !t.Builtin && t.State != api.BuildReady {
		return nil, api.Errorf(api.CodeConflict, "template %s is not ready; wait for its build, or see `ingle template logs %s`", templateName(t), t.Name)
	}
	spec.Template = t.Name
	return t, nil
}

// fromSnapshot completes a spec, and returns its template if that still exists.
func (c *call) fromSnapshot(req createRequest, spec *api.SandboxSpec) (*api.Template, error) {
	snap, err := c.client.GetSnapshot(c.ctx, req.FromSnapshot)
	if err != nil {
		return nil, err
	}
	spec.FromSnapshot = snap.ID
	source, err := c.client.GetSandbox(c.ctx, snap.SandboxID)
	if err == nil {
		if !req.TimeoutSeconds.given {
			spec.PauseAfterSeconds = source.PauseAfterSeconds
		}
		if dir := source.Metadata[keyWorkingDir]; dir != "" {
			spec.Metadata[keyWorkingDir] = dir
		}
		return nil, nil
	}
	var t *api.Template
	if api.HasCode(err, api.CodeNotFound) {
		t, err = c.client.GetTemplate(c.ctx, snap.TemplateID)
	}
	if api.HasCode(err, api.CodeNotFound) {
		return nil, nil
	}
	return t, err
}

// createSandbox answers with a sandbox that is usable, or leaves none: a client
// that gets an error, or no answer, never learns the ID.
func (c *call) createSandbox() error {
	waiting, cancel := context.WithTimeout(c.ctx, c.patience)
	defer cancel()
	var req createRequest
	if err := c.decode(&req); err != nil {
		return err
	}
	spec, err := req.spec()
	if err != nil {
		return err
	}
	from := c.fromTemplate
	if req.FromSnapshot != "" {
		from = c.fromSnapshot
	}
	t, err := from(req, &spec)
	if err != nil {
		return err
	}
	if t != nil && (t.Builtin || t.Defaults.WorkingDir == "") {
		spec.Metadata[keyWorkingDir] = vendorHome
	}

	made, err := c.createWithin(waiting, spec)
	if err != nil {
		return err
	}
	sb, err := c.awaitUsable(waiting, made)
	if err == nil {
		err = c.replyWithToken(http.StatusCreated, sb)
	}
	if err != nil {
		c.discard(made)
	}
	return err
}

// createWithin returns when waiting ends, even if the API's call is still
// waiting for room. That call goes on, since were it cut short it could not be
// known whether it had made a sandbox. What it makes too late is deleted.
func (c *call) createWithin(waiting context.Context, spec api.SandboxSpec) (*api.Sandbox, error) {
	type outcome struct {
		made *api.Sandbox
		err  error
	}
	answered := make(chan outcome)
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), finishWithin)
		defer cancel()
		made, err := c.createNamed(ctx, spec)
		select {
		case answered <- outcome{made, err}:
		case <-waiting.Done():
			if err == nil {
				c.discard(made)
			}
		}
	}()
	select {
	case got := <-answered:
		return got.made, got.err
	case <-waiting.Done():
		return nil, api.Errorf(api.CodeNoCapacity,
			"the host found no room or time for the sandbox within the %s that Superserve clients can wait; try again when it is less busy", c.patience)
	}
}

// discard deletes a sandbox whose ID the client will not learn.
func (c *call) discard(made *api.Sandbox) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), finishWithin)
	defer cancel()
	if err := c.client.DeleteSandbox(ctx, made.ID); err != nil && !api.HasCode(err, api.CodeNotFound) {
		c.log.Error("delete a sandbox whose Superserve client did not get it", "sandbox", made.Name, "error", err)
	}
}

// createNamed gives a sandbox the vendor's name if that is valid and free, and
// otherwise one like it.
func (c *call) createNamed(ctx context.Context, spec api.SandboxSpec) (*api.Sandbox, error) {
	if api.CheckName(spec.Name) == nil {
		if sb, err := c.client.CreateSandbox(ctx, spec); !api.HasCode(err, api.CodeNameTaken) {
			return sb, err
		}
	}
	spec.Metadata[keyName], spec.Name = spec.Name, alias(spec.Name, tagOf(rand.Text()))
	return c.client.CreateSandbox(ctx, spec)
}

func (c *call) awaitUsable(ctx context.Context, made *api.Sandbox) (*api.Sandbox, error) {
	progress := "starting"
	sb, err := c.client.WaitSandbox(ctx, made.ID, func(message string) { progress = message })
	if dir := made.Metadata[keyWorkingDir]; err == nil && dir != "" {
		err = c.client.MakeDirectory(ctx, made.ID, dir, "")
	}
	if err == nil || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return sb, err
	}
	advice := "try again when the host is less busy, or make it with `ingle sandbox create` and connect to it"
	if t, _ := c.client.GetTemplate(c.ctx, made.TemplateID); t != nil && t.State != api.BuildReady {
		advice = "the first build of its template goes on, so try again once `ingle template logs --follow " + t.Name + "` has ended"
	}
	return nil, api.Errorf(api.CodeConflict, "the sandbox was not ready within the %s that Superserve clients can wait (%s), and has been deleted; %s",
		c.patience, progress, advice)
}
