package query

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/egress"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/sandbox"
	"github.com/ingle-sh/ingle/provider/internal/secret"
	"github.com/ingle-sh/ingle/provider/internal/selection"
	"github.com/ingle-sh/ingle/provider/internal/snapshot"
	"github.com/ingle-sh/ingle/provider/internal/template"
)

// All returns every list resource.
func All() []func() list.ListResource {
	return []func() list.ListResource{egressPolicies, sandboxes, secrets, snapshots, templates}
}

func sandboxes() list.ListResource {
	return &lister[selection.Sandboxes]{
		resource: sandbox.New().(lifecycle.Listable), plural: "sandboxes",
		description: "Lists the sandboxes that match every filter that is set, by name, and wakes none. It leaves out those that are being deleted.",
		filters: map[string]schema.Attribute{
			"state":       schema.StringAttribute{Optional: true, MarkdownDescription: selection.State(), Validators: selection.ValidState()},
			"template":    filter(selection.Template),
			"name_prefix": filter(selection.NamePrefix),
			"host":        filter(selection.Host),
			"metadata": schema.MapAttribute{
				Optional: true, ElementType: types.StringType, MarkdownDescription: selection.Metadata, Validators: check.Metadata(),
			},
		},
		find: func(ctx context.Context, c *client.Client, filters selection.Sandboxes) ([]lifecycle.Found, error) {
			all, err := filters.List(ctx, c)
			return pick(all, func(s api.Sandbox) (string, string, bool) { return s.ID, s.Name, s.State != api.SandboxDeleting }), err
		},
	}
}

func snapshots() list.ListResource {
	return &lister[selection.Snapshots]{
		resource: snapshot.New().(lifecycle.Listable), plural: "snapshots",
		description: "Lists snapshots, by name. It leaves out checkpoints, which their timer deletes.",
		filters:     map[string]schema.Attribute{"sandbox": filter(selection.Sandbox)},
		find: func(ctx context.Context, c *client.Client, filters selection.Snapshots) ([]lifecycle.Found, error) {
			all, err := filters.List(ctx, c)
			return pick(all, func(s api.Snapshot) (string, string, bool) { return s.ID, s.Name, !s.Checkpoint }), err
		},
	}
}

func templates() list.ListResource {
	return &lister[byName]{
		resource: template.New().(lifecycle.Listable), plural: "templates",
		description: "Lists the team's templates, by name. It leaves out the built-in and automatic ones, which cannot be managed.",
		filters:     nameFilter(),
		find: func(ctx context.Context, c *client.Client, filters byName) ([]lifecycle.Found, error) {
			all, err := c.ListTemplates(ctx)
			return pick(all, func(t api.Template) (string, string, bool) {
				return t.ID, t.Name, !t.Builtin && !t.Automatic && filters.match(t.Name)
			}), err
		},
	}
}

func secrets() list.ListResource {
	return &lister[byName]{
		resource: secret.New().(lifecycle.Listable), plural: "secrets",
		description: "Lists the team's secrets, by name, without their values. It leaves out inline ones, which go with their sandbox.",
		filters:     nameFilter(),
		find: func(ctx context.Context, c *client.Client, filters byName) ([]lifecycle.Found, error) {
			all, err := c.ListSecrets(ctx)
			return pick(all, func(s api.Secret) (string, string, bool) {
				return s.ID, s.Name, s.SandboxID == "" && filters.match(s.Name)
			}), err
		},
	}
}

func egressPolicies() list.ListResource {
	return &lister[byName]{
		resource: egress.New().(lifecycle.Listable), plural: "egress policies",
		description: "Lists the team's egress policies, by name.",
		filters:     nameFilter(),
		find: func(ctx context.Context, c *client.Client, filters byName) ([]lifecycle.Found, error) {
			all, err := c.ListEgressPolicies(ctx)
			return pick(all, func(p api.EgressPolicy) (string, string, bool) { return p.ID, p.Name, filters.match(p.Name) }), err
		},
	}
}

// byName is the model of nameFilter.
type byName struct {
	Prefix types.String `tfsdk:"name_prefix"`
}

func (f byName) match(name string) bool { return strings.HasPrefix(name, f.Prefix.ValueString()) }

func nameFilter() map[string]schema.Attribute {
	return map[string]schema.Attribute{"name_prefix": filter(selection.NamePrefix)}
}

func filter(description string) schema.Attribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description, Validators: check.NotEmpty()}
}

// pick returns the objects that are wanted, of those that a resource could manage.
func pick[T any](all []T, describe func(T) (id, name string, wanted bool)) []lifecycle.Found {
	var found []lifecycle.Found
	for _, object := range all {
		if id, name, wanted := describe(object); wanted {
			found = append(found, lifecycle.Found{ID: id, Name: name})
		}
	}
	return found
}
