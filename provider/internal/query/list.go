// Package query is the list resources, with which `terraform query` finds
// objects to import.
package query

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/connection"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

// lister lists the objects of a resource type. Its filters decode into F.
type lister[F any] struct {
	resource            lifecycle.Listable
	plural, description string
	filters             map[string]schema.Attribute
	find                func(ctx context.Context, c *client.Client, filters F) ([]lifecycle.Found, error)

	connection *connection.Connection
}

var _ list.ListResourceWithConfigure = (*lister[struct{}])(nil)

func (l *lister[F]) Metadata(ctx context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	l.resource.Metadata(ctx, req, resp)
}

func (l *lister[F]) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	resp.Schema = schema.Schema{MarkdownDescription: l.description, Attributes: l.filters}
}

func (l *lister[F]) Configure(ctx context.Context, req resource.ConfigureRequest, resp *resource.ConfigureResponse) {
	l.connection, _ = req.ProviderData.(*connection.Connection)
	l.resource.Configure(ctx, req, resp)
}

func (l *lister[F]) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	var diags diag.Diagnostics
	var filters F
	if !req.Config.Raw.IsNull() {
		diags = req.Config.Get(ctx, &filters)
	}
	var all []lifecycle.Found
	if !diags.HasError() {
		l.connection.Do(ctx, connection.Call{Summary: "Cannot list " + l.plural}, &diags, func(ctx context.Context, c *client.Client, installation string) error {
			caller, err := l.connection.Caller(ctx, l.connection.Team())
			if err != nil {
				return err
			}
			all, err = l.find(ctx, c, filters)
			for i := range all {
				all[i].Installation, all[i].By = installation, caller
			}
			return err
		})
	}
	if diags.HasError() {
		stream.Results = list.ListResultsStreamDiagnostics(diags)
		return
	}
	if req.Limit > 0 && int64(len(all)) > req.Limit {
		diags.AddWarning("Not all "+l.plural+" are listed",
			fmt.Sprintf("%d match, and the list block's limit is %d. Raise limit to see the rest.", len(all), req.Limit))
		all = all[:req.Limit]
	}

	// Terraform ends a list at a result that has no object, so warnings go with the first.
	stream.Results = func(push func(list.ListResult) bool) {
		for _, found := range all {
			result, exists := l.resource.Describe(ctx, req, found)
			if !exists {
				continue
			}
			result.Diagnostics.Append(diags...)
			if diags = nil; !push(result) {
				return
			}
		}
	}
}
