package lookup

import (
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/provider/internal/check"
)

type attributes = map[string]schema.Attribute

// filter refuses "", so that an expression that went wrong does not select everything.
func filter(description string) schema.Attribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description, Validators: check.NotEmpty()}
}

func text(description string) schema.Attribute {
	return schema.StringAttribute{Computed: true, MarkdownDescription: description}
}

func whole(description string) schema.Attribute {
	return schema.Int64Attribute{Computed: true, MarkdownDescription: description}
}

func number(description string) schema.Attribute {
	return schema.NumberAttribute{Computed: true, MarkdownDescription: description}
}

func flag(description string) schema.Attribute {
	return schema.BoolAttribute{Computed: true, MarkdownDescription: description}
}

func listOf(element attr.Type, description string) schema.Attribute {
	return schema.ListAttribute{Computed: true, ElementType: element, MarkdownDescription: description}
}

func texts(description string) schema.Attribute { return listOf(types.StringType, description) }

func textMap(description string) schema.Attribute {
	return schema.MapAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: description}
}

func object(description string, inner attributes) schema.Attribute {
	return schema.SingleNestedAttribute{Computed: true, MarkdownDescription: description, Attributes: inner}
}

func objects(description string, inner attributes) schema.Attribute {
	return schema.ListNestedAttribute{Computed: true, MarkdownDescription: description, NestedObject: schema.NestedAttributeObject{Attributes: inner}}
}

// named returns what every named object has.
func named() attributes {
	return attributes{
		"id":         text("Its ID."),
		"name":       text("Its name."),
		"created_at": text("When it was created, in RFC 3339."),
		"updated_at": text("When it last changed, in RFC 3339."),
	}
}

func ownership() attributes {
	return attributes{
		"owner_id":   text("The ID of the principal that owns it."),
		"owner_name": text("That principal's name, or `default/NAME` for an operator from outside the team."),
	}
}

func size() attributes {
	return attributes{"vcpu": whole("Virtual CPUs."), "memory_mib": whole("Memory in MiB."), "disk_mib": whole("Disk space in MiB.")}
}

func storage(of string) schema.Attribute {
	return object("Where the files of "+of+" are.", attributes{
		"saved_here":     flag("Whether a host has them on its disk."),
		"uploaded":       flag("Whether the bucket has all of them."),
		"uploaded_at":    text("Since when it has, in RFC 3339."),
		"uploaded_bytes": whole("What that upload sent, which leaves out what the bucket already had."),
	})
}

func startup() attributes {
	return attributes{
		"start_cmd": text("The command that runs in the background after each boot."),
		"ready_cmd": text("The command that tells when that is ready."),
		"agent_cmd": text("The command that runs the template's agent, with the prompt as `$1`."),
	}
}
