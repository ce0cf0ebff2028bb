package lifecycle

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/connection"
)

// Reference is an argument that takes a name or an ID, and whose object no update can change.
//
// The state follows the configuration's form of it, with one exception. An import
// cannot know that form and records the ID, so an ID stays for as long as the
// configuration means the same object.
type Reference struct {
	// Argument is also the object's noun. BoundID is the attribute that has its ID.
	Argument, BoundID string
	// Planned has the names that this run gives, each after one of Prefixes, if there are any.
	Planned  *connection.PlannedNames
	Prefixes []string
	Find     Finder
}

// Finder returns the ID of an object that exists.
type Finder func(ctx context.Context, op *Operation, ref string) (string, error)

// FindBy makes a Finder of one of the client's methods.
func FindBy[T any](get func(*client.Client, context.Context, string) (*T, error), id func(*T) string) Finder {
	return func(ctx context.Context, op *Operation, ref string) (string, error) {
		found, err := get(op.Client, ctx, ref)
		if err != nil {
			return "", err
		}
		return id(found), nil
	}
}

// PlanReference replaces an existing resource if a reference will mean another
// object once this run is applied. It does nothing after an error or a replacement.
func (r *Resource[M]) PlanReference(ctx context.Context, state M, ref Reference, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	at, boundAt := path.Root(ref.Argument), path.Root(ref.BoundID)
	var was, now, bound types.String
	resp.Diagnostics.Append(req.State.GetAttribute(ctx, at, &was)...)
	resp.Diagnostics.Append(req.State.GetAttribute(ctx, boundAt, &bound)...)
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, at, &now)...)
	if resp.Diagnostics.HasError() || len(resp.RequiresReplace) > 0 {
		return
	}

	id := bound.ValueString()
	switch planned, given := ref.planned(now.ValueString()); {
	case now.IsUnknown() && (ref.Planned.Replaced(id) || ref.Planned.AnyNew() && !r.Kind.Precious):
		id = ""
	case now.IsUnknown():
		resp.Diagnostics.AddAttributeWarning(at, "A reference is not known until apply", fmt.Sprintf(
			"The %[2]s is taken to be the same, so it does not replace the %[1]s. If it turns out to be another and the %[1]s was to be kept, "+
				"the apply stops with an inconsistent plan, and the next plan shows the replacement.", r.Kind.Noun, ref.Argument))
		return
	case given:
		id = planned
	case !now.Equal(was) && !strings.EqualFold(now.ValueString(), id):
		r.Ask(ctx, state, resp, func(ctx context.Context, op *Operation) (err error) {
			if id, err = ref.Find(ctx, op, now.ValueString()); api.HasCode(err, api.CodeNotFound) {
				return api.Invalid(ref.Argument, "there is no %s %s, so the %s is left as it is; "+
					"if this configuration creates or renames it, refer to that resource's id", ref.Argument, now, r.Kind.Noun)
			}
			return err
		})
	}

	switch {
	case resp.Diagnostics.HasError():
	case id == bound.ValueString() && was.Equal(bound):
		resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, at, was)...)
	case id == bound.ValueString():
	case now.Equal(was):
		// Terraform replaces only for an attribute that changes, and the successor has the same name.
		resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, boundAt, types.StringUnknown())...)
		resp.RequiresReplace.Append(boundAt)
	default:
		resp.RequiresReplace.Append(at)
	}
}

func (ref Reference) planned(name string) (id string, given bool) {
	if len(ref.Prefixes) == 0 {
		return ref.Planned.ID(name)
	}
	for _, prefix := range ref.Prefixes {
		if id, given = ref.Planned.ID(prefix + name); given {
			break
		}
	}
	return id, given
}

// PlanTeam is PlanReference for the team of a model that embeds InTeam.
func (r *Resource[M]) PlanTeam(ctx context.Context, state M, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	at := path.Root("team")
	var team types.String
	if resp.Diagnostics.Append(req.Config.GetAttribute(ctx, at, &team)...); !team.IsNull() {
		r.PlanReference(ctx, state, Reference{Argument: "team", BoundID: "team_id", Planned: &r.Connection.Teams, Find: findTeam}, req, resp)
		return
	}

	member, _ := teamOf(state)
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, at, member.TeamID)...)
	if !r.Connection.Reached() { // a plan that refreshes nothing needs no appliance
		return
	}
	// A stray variable in the environment must not replace everything.
	r.Ask(ctx, state, resp, func(ctx context.Context, op *Operation) error {
		ref := op.connection.Team()
		acting, err := op.connection.Caller(ctx, ref)
		if outOfReach(err) {
			return op.refuseTeam(ref, err)
		} else if err == nil && acting.TeamID != op.team {
			return api.Invalid("team", "is unset, which means the provider's team, %s, but the %s is in team %s. "+
				"To keep it, set team = %[3]q here or on the provider. To replace it with one in the other team, set team = %[1]q",
				acting.TeamName, r.Kind.Noun, op.caller.TeamName)
		}
		return err
	})
}

func findTeam(ctx context.Context, op *Operation, ref string) (string, error) {
	caller, err := op.connection.Caller(ctx, ref)
	if err != nil {
		return "", err
	}
	return caller.TeamID, nil
}
