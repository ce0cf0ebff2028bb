// Package lookup is the data sources. Each shows an answer of the API under the
// API's own names, and none wakes a sandbox.
package lookup

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/connection"
)

// All returns every data source.
func All() []func() datasource.DataSource {
	return []func() datasource.DataSource{
		caller, egressPolicy, hostCapacity, oneTeam, principal, sandbox, sandboxes, secret, snapshot, snapshots, template, templates,
	}
}

// source is a data source whose arguments decode into A.
type source[A any] struct {
	typeName, noun, description string
	arguments, results          attributes
	// fetch returns something whose JSON has a member for each of results.
	fetch func(ctx context.Context, c *client.Client, installation string, args A) (any, error)

	connection *connection.Connection
}

var _ datasource.DataSourceWithConfigure = (*source[reference])(nil)

func (s *source[A]) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = s.typeName
}

func (s *source[A]) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{MarkdownDescription: s.description, Attributes: merged(s.results, s.arguments)}
}

func (s *source[A]) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	s.connection, _ = req.ProviderData.(*connection.Connection)
}

func (s *source[A]) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	summary := "Cannot read " + s.noun
	if !s.connection.Known() {
		// Terraform takes no unknown value from a data source, and an empty one would be a lie.
		resp.Diagnostics.AddError(summary, "The provider's configuration is not known until apply. "+
			"Give this data source a depends_on that names the resource which the configuration comes from, and it is read during the apply.")
		return
	}
	var args A
	if resp.Diagnostics.Append(decodeArguments(ctx, req.Config, s.arguments, &args)...); resp.Diagnostics.HasError() {
		return
	}
	s.connection.Do(ctx, connection.Call{Summary: summary}, &resp.Diagnostics, func(ctx context.Context, c *client.Client, installation string) error {
		answer, err := s.fetch(ctx, c, installation, args)
		if err == nil {
			resp.State.Raw, err = completed(req.Config.Raw, s.results, answer)
		}
		return err
	})
}

// reference is the arguments of a data source for one object.
type reference struct {
	ID   types.String `tfsdk:"id"`
	Name types.String `tfsdk:"name"`
}

// one returns a data source that finds an object by its name or its ID.
func one[T any](typeName, noun, description string, results attributes, get func(*client.Client, context.Context, string) (*T, error)) datasource.DataSource {
	return &source[reference]{
		typeName: typeName, noun: "the " + noun, description: description, results: results,
		arguments: referenceArguments(noun, check.Name()),
		fetch: func(ctx context.Context, c *client.Client, _ string, args reference) (any, error) {
			return get(c, ctx, args.ref())
		},
	}
}

func (r reference) ref() string { return cmp.Or(r.ID.ValueString(), r.Name.ValueString()) }

func referenceArguments(noun string, validName []validator.String) attributes {
	return attributes{
		"id": schema.StringAttribute{
			Optional: true, Computed: true, MarkdownDescription: fmt.Sprintf("The %s's ID. Set this or `name`.", noun),
			Validators: []validator.String{isID{"must be an ID"}, stringvalidator.ExactlyOneOf(path.MatchRoot("name"))},
		},
		"name": schema.StringAttribute{
			Optional: true, Computed: true, MarkdownDescription: fmt.Sprintf("The %s's name. Set this or `id`.", noun),
			Validators: validName,
		},
	}
}

type isID struct{ check.Must }

func (isID) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if id := req.ConfigValue; !id.IsNull() && !id.IsUnknown() && !api.IsID(id.ValueString()) {
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid Attribute Value", fmt.Sprintf("%s is not an ID. If it is a name, set name instead.", id))
	}
}

func merged(parts ...attributes) attributes {
	all := attributes{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}
