package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/convert"
)

// Hash returns a planned entry with its sha256 and directory. They are unknown
// for a source that does not exist, as the same apply may yet write it.
func Hash(ctx context.Context, at path.Path, entry types.Object, diags *diag.Diagnostics) types.Object {
	if entry.IsNull() || entry.IsUnknown() {
		return entry
	}
	parts := entry.Attributes()
	parts["sha256"], parts["directory"] = hash(ctx, at.AtName("source"), parts, diags)
	return types.ObjectValueMust(entry.AttributeTypes(ctx), parts)
}

func hash(ctx context.Context, at path.Path, parts map[string]attr.Value, diags *diag.Diagnostics) (types.String, types.Bool) {
	source, _ := parts["source"].(types.String)
	patterns, _ := parts["exclude"].(types.List)
	if source.IsNull() {
		return types.StringNull(), types.BoolNull()
	}
	if source.IsUnknown() || !convert.Known(ctx, patterns) {
		return types.StringUnknown(), types.BoolUnknown()
	}
	var exclude []string
	diags.Append(patterns.ElementsAs(ctx, &exclude, false)...)
	sum, directory, err := client.HashSource(source.ValueString(), exclude)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		diags.AddAttributeWarning(at, "A source does not exist yet", fmt.Sprintf(
			"There is no %s on this machine, so its content counts as changed. The apply fails unless it has been written by then.", source))
		return types.StringUnknown(), types.BoolUnknown()
	case err != nil:
		diags.AddAttributeError(at, "Cannot read the source", err.Error())
	case directory && !parts["mode"].IsNull() && !parts["mode"].IsUnknown():
		diags.AddAttributeError(at.ParentPath().AtName("mode"), "Invalid Attribute Combination", fmt.Sprintf(
			"%s is a directory, and mode applies only to a file. Remove it.", source))
	}
	return types.StringValue(sum), types.BoolValue(directory)
}

// Upload sends an entry's source, if it has one, and holds it to the planned
// hash. field names the entry as an api.Error does.
func (e *Entry) Upload(ctx context.Context, c *client.Client, field string) error {
	if e.Source.IsNull() {
		return nil
	}
	source := e.Source.ValueString()
	sum, directory, err := c.UploadSource(ctx, source, e.Exclude)
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return api.Invalid(field+".source", "%v; give the path of a file or a directory on the machine that runs Terraform", err)
	}
	if err != nil {
		return fmt.Errorf("upload %s: %w", source, err)
	}
	convert.Fill(&e.SHA256, types.StringValue(sum))
	convert.Fill(&e.Directory, types.BoolValue(directory))
	if planned := e.SHA256.ValueString(); planned != sum {
		return api.Invalid(field+".source", "%s changed since the plan: its SHA-256 was %s and is now %s; plan again", source, planned, sum)
	}
	return nil
}
