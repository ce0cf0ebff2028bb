package compat

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

const metadataParam = "metadata."

// statuses are a closed set in the Python client.
var statuses = map[api.SandboxState]string{
	api.SandboxCreating: "starting", api.SandboxRunning: "active", api.SandboxPausing: "pausing",
	api.SandboxPaused: "paused", api.SandboxStopped: "paused",
	api.SandboxResuming: "resuming", api.SandboxRestarting: "resuming", api.SandboxRollingBack: "resuming",
	api.SandboxFailed: "failed", api.SandboxDeleting: "deleted",
}

type sandbox struct {
	ID                string            `json:"id"`
	Name              string            `json:"name"`
	Status            string            `json:"status"`
	VCPU              int               `json:"vcpu_count"`
	MemoryMiB         int               `json:"memory_mib"`
	Metadata          map[string]string `json:"metadata"`
	PreviewAccess     string            `json:"preview_access"`
	TimeoutSeconds    int               `json:"timeout_seconds,omitempty"`
	AutoDeleteSeconds int               `json:"auto_delete_seconds,omitempty"`
	AutoDeleteAt      *stamp            `json:"auto_delete_at,omitempty"`
	Network           *network          `json:"network,omitempty"`
	Secrets           []binding         `json:"secrets,omitempty"`
	SourceSnapshotID  string            `json:"source_snapshot_id,omitempty"`
	CreatedAt         stamp             `json:"created_at"`
	AccessToken       api.SecretValue   `json:"access_token,omitempty"`
}

type binding struct {
	EnvKey     string `json:"env_key"`
	SecretName string `json:"secret_name"`
	Revoked    bool   `json:"revoked,omitempty"`
}

func vendorName(sb *api.Sandbox) string { return cmp.Or(sb.Metadata[keyName], sb.Name) }

// previewAccess is what a port gets if it is published with no access of its own.
func previewAccess(sb *api.Sandbox) string {
	if sb.Metadata[keyPreviewAccess] == api.PreviewPublic {
		return api.PreviewPublic
	}
	return api.PreviewPrivate
}

// showSandboxes translates sandboxes, in order.
func (c *call) showSandboxes(sandboxes ...api.Sandbox) ([]sandbox, error) {
	names := map[string]string{} // of secrets, by ID
	if slices.ContainsFunc(sandboxes, func(sb api.Sandbox) bool { return len(sb.Secrets) > 0 }) {
		secrets, err := c.client.ListSecrets(c.ctx)
		if err != nil && !api.HasCode(err, api.CodeForbidden) {
			return nil, err
		}
		for _, secret := range secrets {
			names[secret.ID] = secret.Name
		}
	}
	shown := make([]sandbox, len(sandboxes))
	for i, sb := range sandboxes {
		shown[i] = sandbox{
			ID: sb.ID, Name: vendorName(&sb), Status: statuses[sb.State], VCPU: sb.VCPU, MemoryMiB: sb.MemoryMiB,
			Metadata: userMetadata(sb.Metadata), PreviewAccess: previewAccess(&sb), Network: showNetwork(&sb),
			TimeoutSeconds: sb.PauseAfterSeconds, AutoDeleteSeconds: sb.DeleteAfterPausedSeconds, AutoDeleteAt: (*stamp)(sb.DeleteAt),
			SourceSnapshotID: sb.SnapshotID, CreatedAt: stamp(sb.CreatedAt),
		}
		for _, variable := range slices.Sorted(maps.Keys(sb.Secrets)) {
			bound := sb.SecretBindings[variable]
			name := vendorSecretName(cmp.Or(names[bound.ID], sb.Secrets[variable]))
			shown[i].Secrets = append(shown[i].Secrets, binding{EnvKey: variable, SecretName: name, Revoked: bound.Revoked})
		}
	}
	return shown, nil
}

func (c *call) replyWithToken(status int, sb *api.Sandbox) error {
	shown, err := c.showSandboxes(*sb)
	if err != nil {
		return err
	}
	if shown[0].AccessToken, err = c.accessTokenFor(sb.ID); err != nil {
		return err
	}
	return c.reply(status, shown[0])
}

func (c *call) getSandbox() error {
	sb, err := c.client.GetSandbox(c.ctx, c.ref)
	if err != nil {
		return err
	}
	shown, err := c.showSandboxes(*sb)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, shown[0])
}

func (c *call) listSandboxes() error {
	filter := api.SandboxFilter{Metadata: map[string]string{}}
	for param := range c.query {
		if key, ok := strings.CutPrefix(param, metadataParam); ok {
			filter.Metadata[key] = c.query.Get(param)
		}
	}
	known := slices.Compact(slices.Sorted(maps.Values(statuses)))
	wanted := known
	if c.query.Has("status") {
		wanted = strings.Split(c.query.Get("status"), ",")
	}
	for _, status := range wanted {
		if !slices.Contains(known, status) && status != "migrating" { // which none ever is
			return api.Invalid("status", "%.40q is not a status; use any of %s", status, strings.Join(known, ", "))
		}
	}
	sandboxes, err := c.client.ListSandboxes(c.ctx, filter)
	if err != nil {
		return err
	}
	sandboxes = slices.DeleteFunc(sandboxes, func(sb api.Sandbox) bool { return !slices.Contains(wanted, statuses[sb.State]) })
	slices.SortStableFunc(sandboxes, func(a, b api.Sandbox) int { return b.CreatedAt.Compare(a.CreatedAt) })
	shown, err := c.showSandboxes(sandboxes...)
	if err != nil {
		return err
	}
	return replyWindow(c, shown)
}

func (c *call) activate() error {
	sb, err := c.client.ResumeSandbox(c.ctx, c.ref)
	if err != nil {
		return err
	}
	return c.replyWithToken(http.StatusOK, sb)
}

func (c *call) pause() error {
	_, err := c.client.PauseSandbox(c.ctx, c.ref)
	return c.done(err)
}

func (c *call) deleteSandbox() error {
	err := c.client.DeleteSandbox(c.ctx, c.ref)
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Field == "deletion_protection" {
		// The Python client would take a conflict for a passing one, and try for over a minute.
		refusal.Code = api.CodeInvalid
	}
	return c.done(err)
}

// timer is a number of seconds that tells null, which turns it off, from absence.
type timer struct {
	given   bool
	seconds *int
}

func (t *timer) UnmarshalJSON(data []byte) error {
	t.given = true
	return json.Unmarshal(data, &t.seconds)
}

// control returns the timer as the API takes it, or nil if it is absent. Zero
// means "off" there, so the vendor's "at once" becomes one second.
func (t timer) control(field string, lowest int) (*int, error) {
	switch {
	case !t.given:
		return nil, nil
	case t.seconds == nil:
		return new(0), nil
	case *t.seconds < lowest || *t.seconds > api.MaxTimeoutSeconds:
		return nil, api.Invalid(field, "%d is out of range; use %d to %d, or null for no timer", *t.seconds, lowest, api.MaxTimeoutSeconds)
	}
	return new(max(*t.seconds, 1)), nil
}

// settings are what both a create and an update take.
type settings struct {
	Metadata          map[string]string `json:"metadata"`
	Network           *network          `json:"network"`
	TimeoutSeconds    timer             `json:"timeout_seconds"`
	AutoDeleteSeconds timer             `json:"auto_delete_seconds"`
	PreviewAccess     string            `json:"preview_access"`
}

// update returns the change to a sandbox that has some metadata.
func (s settings) update(metadata map[string]string) (u api.SandboxUpdate, err error) {
	if u.PauseAfterSeconds, err = s.TimeoutSeconds.control("timeout_seconds", 1); err != nil {
		return u, err
	}
	if u.DeleteAfterPausedSeconds, err = s.AutoDeleteSeconds.control("auto_delete_seconds", 0); err != nil {
		return u, err
	}
	if s.Network != nil {
		if u.Egress, err = s.Network.rules(); err != nil {
			return u, err
		}
	}
	if s.Metadata == nil && s.PreviewAccess == "" {
		return u, nil
	}
	if s.Metadata == nil {
		s.Metadata = userMetadata(metadata)
	}
	if metadata, err = replaceMetadata(metadata, s.Metadata); err != nil {
		return u, err
	}
	switch s.PreviewAccess {
	case "":
	case api.PreviewPublic:
		metadata[keyPreviewAccess] = s.PreviewAccess
	case api.PreviewPrivate:
		delete(metadata, keyPreviewAccess)
	default:
		return u, api.Invalid("preview_access", "%.40q is not an access; use public or private", s.PreviewAccess)
	}
	u.Metadata = &metadata
	return u, nil
}

func (c *call) updateSandbox() error {
	var req settings
	if err := c.decode(&req); err != nil {
		return err
	}
	unlock, err := c.edits.Lock(c.ctx, c.ref)
	if err != nil {
		return err
	}
	defer unlock()
	sb, err := c.client.GetSandbox(c.ctx, c.ref)
	if err != nil {
		return err
	}
	update, err := req.update(sb.Metadata)
	switch {
	case err != nil:
		return err
	case update == api.SandboxUpdate{}:
		return api.Invalid("body", "changes nothing; give metadata, network, timeout_seconds, auto_delete_seconds or preview_access")
	case update.Egress != nil && !fitsNetwork(sb):
		return api.Errorf(api.CodeConflict, "sandbox %s has egress policies or rules that network cannot express, so it cannot replace them; "+
			"change them where they are declared, or with `ingle sandbox update`", sb.Name)
	}
	_, err = c.client.UpdateSandbox(c.ctx, sb.ID, update)
	return c.done(err)
}
