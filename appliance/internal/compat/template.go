package compat

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

// systemPrefix starts the name of each built-in template.
const systemPrefix = "superserve/"

// systemAliases are the vendor's templates whose match has another name.
var systemAliases = map[string]string{"python-3.11": "code-interpreter"}

var (
	vendorTemplateName = regexp.MustCompile(`^[a-z0-9]([a-z0-9._/-]{0,126}[a-z0-9])?$`)
	sudoerName         = regexp.MustCompile(`^[a-z_][a-z0-9_-]*$`)
)

func templateName(t *api.Template) string {
	if t.Builtin {
		return systemPrefix + t.Name
	}
	return cmp.Or(t.Triggers[keyName], t.Name)
}

// templateAlias is our name for a template whose own is not valid, or is a built-in one's.
func templateAlias(name string) string { return alias(name, tagOf(name)) }

// findTemplate returns a template by its ID, the vendor's name or ours.
func (c *call) findTemplate(ref string) (*api.Template, error) {
	if api.IsID(ref) {
		return c.client.GetTemplate(c.ctx, ref)
	}
	templates, err := c.client.ListTemplates(c.ctx)
	if err != nil {
		return nil, err
	}
	wanted := ref
	if name, ok := strings.CutPrefix(ref, systemPrefix); ok {
		wanted = systemPrefix + cmp.Or(systemAliases[name], name)
	}
	i := slices.IndexFunc(templates, func(t api.Template) bool { return templateName(&t) == wanted })
	if i < 0 {
		i = slices.IndexFunc(templates, func(t api.Template) bool { return t.Name == ref })
	}
	if i >= 0 {
		return &templates[i], nil
	}
	var builtin []string
	for _, t := range templates {
		if t.Builtin {
			builtin = append(builtin, templateName(&t))
		}
	}
	return nil, api.Errorf(api.CodeNotFound, "Ingle has no template that matches %.140q; make one, or use one of %s", ref, strings.Join(builtin, ", "))
}

func showTemplate(t *api.Template, teamID string) object {
	size := t.Defaults.Or(t.Size)
	shown := object{
		"id": t.ID, "name": templateName(t), "team_id": teamID, "status": t.State, "created_at": stamp(t.CreatedAt),
		"vcpu": size.VCPU, "memory_mib": size.MemoryMiB, "disk_mib": size.DiskMiB,
	}
	switch t.State {
	case api.BuildPending:
		// Its first use builds it. A client that waited for that would wait for ever.
		shown["status"] = api.BuildReady
	case api.BuildCancelled:
		shown["status"] = api.BuildFailed
	}
	if b := t.LatestBuild; b != nil {
		shown["latest_build_id"] = buildID(b.Version)
		switch b.State {
		case api.BuildReady:
			shown["built_at"] = (*stamp)(b.FinishedAt)
		case api.BuildFailed:
			shown["error_message"] = buildError(b)
		}
	}
	return shown
}

func (c *call) getTemplate() error {
	t, err := c.findTemplate(c.ref)
	if err != nil {
		return err
	}
	caller, err := c.client.Caller(c.ctx)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, showTemplate(t, caller.TeamID))
}

func (c *call) listTemplates() error {
	templates, err := c.client.ListTemplates(c.ctx)
	if err != nil {
		return err
	}
	caller, err := c.client.Caller(c.ctx)
	if err != nil {
		return err
	}
	shown := []object{}
	for _, t := range templates {
		if strings.HasPrefix(templateName(&t), c.query.Get("name_prefix")) {
			shown = append(shown, showTemplate(&t, caller.TeamID))
		}
	}
	return c.reply(http.StatusOK, shown)
}

func (c *call) deleteTemplate() error {
	t, err := c.findTemplate(c.ref)
	if err != nil {
		return err
	}
	return c.done(c.client.DeleteTemplate(c.ctx, t.ID))
}

type templateRequest struct {
	Name      string `json:"name"`
	BuildSpec struct {
		From     string `json:"from"`
		Steps    []step `json:"steps"`
		StartCmd string `json:"start_cmd"`
		ReadyCmd string `json:"ready_cmd"`
	} `json:"build_spec"`
	api.Size
}

type step struct {
	Run string `json:"run"`
	Env *struct {
		Key   string `json:"key"`
		Value string `json:"value"`
	} `json:"env"`
	Workdir string `json:"workdir"`
	User    *struct {
		Name string `json:"name"`
		Sudo bool   `json:"sudo"`
	} `json:"user"`
}

const grantSudo = `command -v sudo >/dev/null || { echo 'a user with sudo needs the sudo package; install it in an earlier step' >&2; exit 1; }
mkdir -p /etc/sudoers.d && echo '%[1]s ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/%[1]s && chmod 0440 /etc/sudoers.d/%[1]s`

// vendorReadySeconds is how long the vendor tries a ready command.
const vendorReadySeconds = 600

func (req templateRequest) spec() (api.TemplateSpec, error) {
	spec := api.TemplateSpec{Name: req.Name, FromImage: req.BuildSpec.From, Size: req.Size}
	if spec.StartCmd, spec.ReadyCmd = req.BuildSpec.StartCmd, req.BuildSpec.ReadyCmd; spec.ReadyCmd != "" {
		spec.ReadyTimeoutSeconds = vendorReadySeconds
	}
	switch {
	case !vendorTemplateName.MatchString(req.Name) || strings.HasPrefix(req.Name, systemPrefix) || api.IsID(req.Name):
		return spec, api.Invalid("name", "is not usable; use up to 128 lowercase letters and digits, with '.', '_', '/' or '-' between them, "+
			"not shaped like an ID and not starting with %s", systemPrefix)
	case spec.FromImage == "":
		return spec, api.Invalid("build_spec.from", "is required; name an image")
	}
	for i, s := range req.BuildSpec.Steps {
		translated := api.Step{Run: s.Run, Workdir: s.Workdir}
		if s.Env != nil {
			translated.Env = map[string]string{s.Env.Key: s.Env.Value}
		}
		if s.User != nil {
			translated.User = s.User.Name
		}
		if s.User != nil && s.User.Sudo {
			if !sudoerName.MatchString(s.User.Name) {
				return spec, api.Invalid(api.Index("build_spec.steps", i)+".user.name", "cannot be given sudo; use lowercase letters, digits, '_' and '-'")
			}
			spec.Steps = append(spec.Steps, api.Step{User: "root"}, api.Step{Run: fmt.Sprintf(grantSudo, s.User.Name)})
		}
		spec.Steps = append(spec.Steps, translated)
	}
	return spec, nil
}

func (c *call) createTemplate() error {
	var req templateRequest
	if err := c.decode(&req); err != nil {
		return err
	}
	spec, err := req.spec()
	if err != nil {
		return err
	}
	caller, err := c.client.Caller(c.ctx)
	if err != nil {
		return err
	}
	if strings.HasPrefix(spec.FromImage, systemPrefix) {
		parent, err := c.findTemplate(spec.FromImage)
		if err != nil {
			return err
		}
		spec.FromImage, spec.FromTemplate = "", parent.Name
	}
	namesake, err := c.findTemplate(req.Name)
	switch {
	case err == nil && !namesake.Builtin:
		return api.Errorf(api.CodeNameTaken, "there is a template named %s already; delete it, or choose another name", req.Name)
	case err != nil && !api.HasCode(err, api.CodeNotFound):
		return err
	case err == nil || api.CheckName(req.Name) != nil:
		spec.Name, spec.Triggers = templateAlias(req.Name), map[string]string{keyName: req.Name}
	}
	t, err := c.client.CreateTemplate(c.ctx, spec)
	if err != nil {
		return err
	}
	shown := showTemplate(t, caller.TeamID)
	shown["build_id"] = shown["latest_build_id"]
	return c.reply(http.StatusAccepted, shown)
}
