// Package lifecycle gives every resource the same create, read, update, delete
// and import: the same timeouts, the same diagnostics, and the same care about
// when an object may be taken for gone. A resource's package supplies the
// attributes and the API calls.
package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
)

// Kind describes a resource type.
type Kind struct {
	// Type is the name in a configuration, such as "ingle_egress_policy".
	Type string
	// Noun is the name in a sentence, such as "egress policy".
	Noun        string
	Description string
	// SingletonID is the fixed ID of an object of which there is only one. It
	// has no name, and its model embeds Unnamed.
	SingletonID string
	// PlaceID describes the ID of an object that is known by its place in another.
	// It has no name, and its model embeds Unnamed and is Placed.
	PlaceID string
	Scope   Scope
	// Precious objects take with them what a successor does not get back. A Reference
	// that is unknown replaces one only if the object that it meant is replaced too.
	Precious bool
	// Attributes are those besides Common's, Unnamed's and InTeam's. One may take the place of name.
	Attributes map[string]schema.Attribute
	// Aliases map an API field to the attribute that sets it, where they differ.
	Aliases map[string]string
	// CreateTimeout and UpdateTimeout default to DefaultTimeout.
	CreateTimeout, UpdateTimeout time.Duration
}

// DefaultTimeout bounds an operation for which neither the Kind nor the
// configuration gives a timeout.
const DefaultTimeout = 5 * time.Minute

// Common holds the attributes that every named resource has.
type Common struct {
	ID       types.String   `tfsdk:"id"`
	Name     types.String   `tfsdk:"name"`
	Timeouts timeouts.Value `tfsdk:"timeouts"`
}

func (c Common) common() Common { return c }

// Unnamed is Common for a Kind with a SingletonID or a PlaceID.
type Unnamed struct {
	ID       types.String   `tfsdk:"id"`
	Timeouts timeouts.Value `tfsdk:"timeouts"`
}

func (u Unnamed) common() Common { return Common{ID: u.ID, Timeouts: u.Timeouts} }

// Model is a struct that embeds Common or Unnamed, and has a field for each of a Kind's Attributes.
type Model interface {
	common() Common
}

// Placed is the model of a Kind with a PlaceID.
type Placed interface {
	// Place stands for a name in messages, and an import takes it. It may be null.
	Place() types.String
}

// outline returns what an operation needs to know of any model.
func outline(m Model) Common {
	c := m.common()
	if placed, ok := m.(Placed); ok {
		c.Name = placed.Place()
	}
	return c
}

// Remote makes the API calls for one Kind.
type Remote[M Model] interface {
	// Create makes the object and fills in what plan leaves unknown. If the
	// object exists despite an error it still does so, and Terraform keeps
	// the resource as tainted.
	Create(ctx context.Context, op *Operation, plan *M) error
	// Read overwrites state with what the appliance has. During an import,
	// state holds only an ID, which may be a name.
	Read(ctx context.Context, op *Operation, state *M) error
	// Update changes the object and fills in what plan leaves unknown. After
	// an error, Read decides what is recorded.
	Update(ctx context.Context, op *Operation, state, plan *M) error
	// Delete returns once the object is gone.
	Delete(ctx context.Context, op *Operation, id string) error
}

func (k Kind) schema(ctx context.Context) schema.Schema {
	id := Fixed(fmt.Sprintf("The %s's ID. No update changes it.", k.Noun))
	attributes := map[string]schema.Attribute{
		"name": schema.StringAttribute{
			Required: true,
			MarkdownDescription: fmt.Sprintf("The %s's name, unique in the team: at most %d letters, digits, `.`, `_` and `-`, "+
				"starting with a letter or digit. Changes in place.", k.Noun, api.MaxNameLength),
			Validators: check.Name(),
		},
		"timeouts": timeouts.Attributes(ctx, timeouts.Opts{
			Create: true, CreateDescription: k.describeTimeout(creating),
			Read: true, ReadDescription: k.describeTimeout(reading),
			Update: true, UpdateDescription: k.describeTimeout(updating),
			Delete: true, DeleteDescription: k.describeTimeout(deleting),
		}),
	}
	if description := k.unnamedID(); description != "" {
		id.MarkdownDescription = description
		delete(attributes, "name")
	}
	attributes["id"] = id
	maps.Copy(attributes, k.Attributes)
	return schema.Schema{MarkdownDescription: k.Description, Attributes: attributes}
}

// Fixed is a computed string that no update changes.
func Fixed(description string) schema.StringAttribute {
	return schema.StringAttribute{
		Computed: true, MarkdownDescription: description,
		PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()},
	}
}

// unnamedID describes the ID of an object that has no name, and is empty for any other.
func (k Kind) unnamedID() string {
	if k.SingletonID != "" {
		return fmt.Sprintf("Always `%s`.", k.SingletonID)
	}
	return k.PlaceID
}

// verb is an operation, as the timeouts attribute and messages name it.
type verb string

const (
	creating  verb = "create"
	reading   verb = "read"
	updating  verb = "update"
	deleting  verb = "delete"
	importing verb = "import"
	planning  verb = "plan"
)

func (k Kind) defaultTimeout(v verb) time.Duration {
	switch {
	case v == creating && k.CreateTimeout != 0:
		return k.CreateTimeout
	case v == updating && k.UpdateTimeout != 0:
		return k.UpdateTimeout
	}
	return DefaultTimeout
}

func (k Kind) describeTimeout(v verb) string {
	return fmt.Sprintf("How long it may take to %s the %s, such as `90s` or `1h30m`. Defaults to `%.0fm`.",
		v, k.Noun, k.defaultTimeout(v).Minutes())
}
