// Package file is a file or a directory that is placed in a guest: an entry of
// a sandbox's files, or a template's copy step.
package file

import (
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/zero"
)

// Attributes returns those of an Entry.
func Attributes() map[string]schema.Attribute {
	text := func(description string) schema.Attribute {
		return schema.StringAttribute{Optional: true, MarkdownDescription: description, Validators: check.NotEmpty()}
	}
	return map[string]schema.Attribute{
		"content": schema.StringAttribute{
			Optional: true,
			MarkdownDescription: fmt.Sprintf("The file's text, which the state holds in the clear. "+
				"All `content` and `content_base64` of a resource may come to %d KiB.", api.MaxInlineBytes>>10),
		},
		"content_base64": text("The file's bytes in base64, which the state holds in the clear."),
		"source": text("The path of a file or a directory on the machine that runs Terraform. " +
			"A directory's contents are added to what is there. The state holds only the hash."),
		"exclude": zero.List(schema.ListAttribute{
			ElementType:         types.StringType,
			MarkdownDescription: "What to leave out of a `source` directory, as patterns of a `.dockerignore` file.",
			Validators:          []validator.List{listvalidator.NoNullValues(), listvalidator.ValueStringsAre(check.NotEmpty()...)},
		}),
		"mode":  text("A file's permission bits in octal, `0644` when unset. Not for a directory, whose files get `0755` if they are executable and otherwise `0644`."),
		"owner": text("A user's name or number, with an optional `:group`. Unset means the user that commands run as."),
		"sha256": schema.StringAttribute{
			Computed:            true,
			MarkdownDescription: "The SHA-256 of what `source` holds, in hex, taken during the plan.",
		},
		"directory": schema.BoolAttribute{
			Computed:            true,
			MarkdownDescription: "Whether `source` is a directory.",
		},
	}
}

// Validators check an object that has Attributes.
func Validators() []validator.Object {
	return []validator.Object{
		check.ExactlyOne("Keep one of them.", "content", "content_base64", "source"),
		check.Object("must be a valid file", checkEntry),
	}
}

// checkEntry applies the API's rules to the parts that are known. What depends
// on the source waits for Hash.
func checkEntry(p check.Parts, diags *diag.Diagnostics) {
	if p.Has("exclude") && p.Lacks("source") {
		p.Refuse("exclude", "goes only with a source that is a directory", diags)
	}
	known := inline(p)
	known.Mode, known.Owner = p.Text("mode"), p.Text("owner")
	if err := known.Check(p.Path.String()); err != nil {
		diags.AddAttributeError(p.Path, "Invalid Attribute Value", err.Error())
	}
}

// inline returns an entry's known content, which is empty if it has none.
func inline(p check.Parts) api.File {
	if encoded := p.Text("content_base64"); encoded != "" {
		return api.File{ContentBase64: encoded}
	}
	return api.File{Content: new(p.Text("content"))}
}

// Outline returns what stands for a configured entry in a check of several: its
// content, or a directory if it may turn out to be one.
func Outline(entry types.Object) api.File {
	p := check.Parts{Values: entry.Attributes()}
	if entry.IsNull() || entry.IsUnknown() || !p.Lacks("source") {
		return api.File{Source: "source", SHA256: strings.Repeat("0", 64), Directory: true}
	}
	return inline(p)
}
