package file

import (
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/convert"
)

// Entry is the model of Attributes. SHA256 and Directory are null without a Source.
type Entry struct {
	Content       types.String `tfsdk:"content"`
	ContentBase64 types.String `tfsdk:"content_base64"`
	Source        types.String `tfsdk:"source"`
	Exclude       []string     `tfsdk:"exclude"`
	Mode          types.String `tfsdk:"mode"`
	Owner         types.String `tfsdk:"owner"`
	SHA256        types.String `tfsdk:"sha256"`
	Directory     types.Bool   `tfsdk:"directory"`
}

// ToAPI gives an empty Exclude as nil, so that equal entries compare equal.
func (e Entry) ToAPI() api.File {
	return api.File{
		Content:       e.Content.ValueStringPointer(),
		ContentBase64: e.ContentBase64.ValueString(),
		Source:        e.Source.ValueString(),
		Exclude:       append([]string(nil), e.Exclude...),
		Mode:          e.Mode.ValueString(),
		Owner:         e.Owner.ValueString(),
		SHA256:        e.SHA256.ValueString(),
		Directory:     e.Directory.ValueBool(),
	}
}

// FromAPI converts an entry.
func FromAPI(got api.File) Entry {
	e := Entry{
		Content:       types.StringPointerValue(got.Content),
		ContentBase64: convert.String(got.ContentBase64),
		Source:        convert.String(got.Source),
		Exclude:       append([]string{}, got.Exclude...),
		Mode:          convert.String(got.Mode),
		Owner:         convert.String(got.Owner),
	}
	if got.Source != "" {
		e.SHA256, e.Directory = types.StringValue(got.SHA256), types.BoolValue(got.Directory)
	}
	return e
}
