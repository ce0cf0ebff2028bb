package compat

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

// secretAuth is one form, or a list of them by host.
type secretAuth struct {
	api.SecretAuth
	PerHost []api.SecretHostAuth `json:"per_host"`
}

// showAuth adds a form to a secret or a provider. The vendor has no type for
// signed requests, and its set is closed.
func showAuth(shown object, auth secretAuth) object {
	config := object{}
	for field, value := range map[string]string{"header": auth.Header, "prefix": auth.Prefix, "username": auth.Username} {
		if value != "" {
			config[field] = value
		}
	}
	if len(auth.Headers) > 0 {
		config["headers"] = auth.Headers
	}
	shown["auth_type"], shown["auth_config"] = auth.Type, config
	switch {
	case len(auth.PerHost) > 0:
		shown["auth_type"], config["per_host"] = "per_host", auth.PerHost
	case !slices.Contains([]string{api.AuthBearer, api.AuthAPIKey, api.AuthBasic}, auth.Type):
		shown["auth_type"] = api.AuthCustom
	}
	return shown
}

// presetAuth reads the first of a preset's forms, such as "X-Api-Key: $KEY".
func presetAuth(p api.SecretPreset) (auth secretAuth) {
	if len(p.Forms) == 0 {
		return auth
	}
	header, value, _ := strings.Cut(p.Forms[0], ": ")
	switch prefix, inHeader := strings.CutSuffix(value, "$"+p.Variable); {
	case strings.Contains(p.Forms[0], "Basic"):
		auth.Type = api.AuthBasic
	case inHeader && prefix == "Bearer ":
		auth.Type = api.AuthBearer
	case inHeader:
		auth.Type, auth.Header, auth.Prefix = api.AuthAPIKey, header, prefix
	}
	return auth
}

func (c *call) listProviders() error {
	presets, err := c.client.ListSecretPresets(c.ctx)
	if err != nil {
		return err
	}
	shown := make([]object, len(presets))
	for i, p := range presets {
		shown[i] = showAuth(object{"name": p.Name, "display": p.Title, "hosts": p.Hosts, "token_shape": p.StandInPrefix + api.StandInMark + "..."}, presetAuth(p))
	}
	return c.reply(http.StatusOK, shown)
}

func (c *call) showSecrets(secrets ...api.Secret) ([]object, error) {
	presets, err := c.client.ListSecretPresets(c.ctx)
	if err != nil {
		return nil, err
	}
	shown := make([]object, len(secrets))
	for i, s := range secrets {
		shown[i] = object{"id": s.ID, "name": vendorSecretName(s.Name), "hosts": s.Hosts, "created_at": stamp(s.CreatedAt), "updated_at": stamp(s.UpdatedAt)}
		auth := secretAuth{PerHost: s.PerHost}
		if s.Auth != nil {
			auth.SecretAuth = *s.Auth
		}
		if at := slices.IndexFunc(presets, func(p api.SecretPreset) bool { return p.Name == s.Preset }); at >= 0 {
			auth, shown[i]["provider_shortcut"] = presetAuth(presets[at]), s.Preset
			if len(s.Hosts) == 0 {
				shown[i]["hosts"] = presets[at].Hosts
			}
		}
		showAuth(shown[i], auth)
	}
	return shown, nil
}

// replySecret returns a function that sends a secret, unless there was an error.
func (c *call) replySecret(status int) func(*api.Secret, error) error {
	return func(secret *api.Secret, err error) error {
		if err != nil {
			return err
		}
		shown, err := c.showSecrets(*secret)
		if err != nil {
			return err
		}
		return c.reply(status, shown[0])
	}
}

func (c *call) createSecret() error {
	var req struct {
		Name     string          `json:"name"`
		Value    api.SecretValue `json:"value"`
		Provider string          `json:"provider"`
		Auth     secretAuth      `json:"auth"`
		Hosts    []string        `json:"hosts"`
	}
	if err := c.decode(&req); err != nil {
		return err
	}
	spec := api.SecretSpec{Name: secretName(req.Name), Preset: req.Provider, Hosts: req.Hosts, PerHost: req.Auth.PerHost}
	if form := req.Auth.SecretAuth; form.Type+form.Header+form.Prefix+form.Username != "" || len(form.Headers) > 0 {
		spec.Auth = &form
	}
	return c.replySecret(http.StatusCreated)(c.client.CreateSecret(c.ctx, api.SecretCreate{SecretSpec: spec, Value: req.Value}))
}

func (c *call) listSecrets() error {
	secrets, err := c.client.ListSecrets(c.ctx)
	if err != nil {
		return err
	}
	shown, err := c.showSecrets(secrets...)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, shown)
}

func (c *call) getSecret() error {
	return c.replySecret(http.StatusOK)(c.client.GetSecret(c.ctx, secretName(c.ref)))
}

func (c *call) rotateSecret() error {
	var req struct {
		Value api.SecretValue `json:"value"`
	}
	if err := c.decode(&req); err != nil {
		return err
	}
	if err := req.Value.Check(); err != nil {
		return err
	}
	return c.replySecret(http.StatusOK)(c.client.UpdateSecret(c.ctx, secretName(c.ref), api.SecretUpdate{Value: &req.Value}))
}

func (c *call) deleteSecret() error { return c.done(c.client.DeleteSecret(c.ctx, secretName(c.ref))) }

func (c *call) secretSandboxes() error {
	secret, err := c.client.GetSecret(c.ctx, secretName(c.ref))
	if err != nil {
		return err
	}
	sandboxes, err := c.client.ListSandboxes(c.ctx, api.SandboxFilter{})
	if err != nil {
		return err
	}
	shown := []object{}
	for _, sb := range sandboxes {
		for _, variable := range slices.Sorted(maps.Keys(sb.SecretBindings)) {
			if sb.SecretBindings[variable].ID == secret.ID {
				shown = append(shown, object{"sandbox_id": sb.ID, "sandbox_name": vendorName(&sb), "env_key": variable, "status": statuses[sb.State]})
			}
		}
	}
	return c.reply(http.StatusOK, shown)
}

func (c *call) attachSecret() error {
	var req binding
	if err := c.decode(&req); err != nil {
		return err
	}
	if err := api.CheckEnv("env_key", map[string]string{req.EnvKey: ""}); err != nil {
		return err
	}
	if _, err := c.client.AttachSecret(c.ctx, c.ref, req.EnvKey, secretName(req.SecretName)); err != nil {
		return err
	}
	return c.reply(http.StatusCreated, binding{EnvKey: req.EnvKey, SecretName: req.SecretName})
}

func (c *call) detachSecret() error {
	_, err := c.client.DetachSecret(c.ctx, c.ref, c.r.PathValue("variable"))
	return c.done(err)
}
