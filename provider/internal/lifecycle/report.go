package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/connection"
)

// strangerError means that an installation other than the resource's answered.
type strangerError struct {
	installation string
}

func (e strangerError) Error() string { return "installation " + e.installation + " answered" }

// ExistsError means that a create found an object that has no name in use. It is a
// sentence, to which the diagnostic adds how to import.
type ExistsError string

func (e ExistsError) Error() string { return string(e) }

// report turns an error, if there is one, into a diagnostic that says what to
// do next, on the attribute at fault where there is one.
func (op *Operation) report(ctx context.Context, err error) {
	if err == nil {
		return
	}
	name := cmp.Or(op.object.Name.ValueString(), op.object.ID.ValueString())
	summary := fmt.Sprintf("Cannot %s %s %q", op.verb, op.kind.Noun, name)
	if op.kind.SingletonID != "" {
		summary = fmt.Sprintf("Cannot %s the %s", op.verb, op.kind.Noun)
	}

	_, exists := errors.AsType[ExistsError](err)
	stranger, isStranger := errors.AsType[strangerError](err)
	e, isRefusal := errors.AsType[*api.Error](err)
	switch {
	case isStranger:
		op.Diagnostics.AddError(summary, op.explainStranger(stranger.installation))
	case exists:
		op.Diagnostics.AddError(summary, err.Error()+op.importHint(cmp.Or(op.kind.SingletonID, name)))
	case !isRefusal, e.Code == api.CodeUnauthorized:
		op.Diagnostics.AddError(summary, connection.Explain(err))
	case e.Code == api.CodeNotFound && (op.home == "" || e.InstallationID != op.home):
		op.Diagnostics.AddError(summary, op.explainStranger(e.InstallationID))
	case e.Code == api.CodeNotFound && op.blindSpot() != "":
		op.Diagnostics.AddError(summary, fmt.Sprintf("The appliance did not find the %[1]s, but %[2]s. It may still exist, so it stays in the state.\n\n"+
			"Use a key that can see it. If it is gone for good, forget the resource with `terraform state rm`.", op.kind.Noun, op.blindSpot()))
	case e.Code == api.CodeNameTaken:
		op.Diagnostics.AddAttributeError(path.Root("name"), summary, e.Message+op.importHint(name))
	default:
		if at := op.locate(ctx, e.Field); len(at.Steps()) > 0 {
			op.Diagnostics.AddAttributeError(at, summary, fmt.Sprintf("%s: %s", at, e.Message))
		} else {
			op.Diagnostics.AddError(summary, err.Error())
		}
	}
}

func (op *Operation) explainStranger(answering string) string {
	answering = cmp.Or(answering, "one that gave no ID")
	endpoint := fmt.Sprintf("\n\nCheck the provider's endpoint, or %s. ", client.EnvEndpoint)
	const forget = "forget the resource with `terraform state rm`, then import it or create it again."
	if op.home == "" {
		return fmt.Sprintf("The state does not say which Ingle installation the %[1]s belongs to, and the one that answered (%[2]s) "+
			"cannot show that it is that one. So the %[1]s stays in the state.", op.kind.Noun, answering) + endpoint + "If it is right, " + forget
	}
	mismatch := fmt.Sprintf("A different Ingle installation answered: the %s belongs to installation %s, and the endpoint leads to %s.",
		op.kind.Noun, op.home, answering)
	if op.verb == importing {
		return mismatch + endpoint + "To import from the installation that answered, remove installation_id from the identity."
	}
	return mismatch + " That says nothing about whether the " + op.kind.Noun + " still exists, so it stays in the state." +
		endpoint + "If the old installation is gone for good, " + forget
}

func (op *Operation) importHint(name string) string {
	if op.verb != creating {
		return ""
	}
	if op.member != nil && op.member.Team.ValueString() != "" {
		name = op.member.Team.ValueString() + "/" + name
	}
	return fmt.Sprintf("\n\nTo manage the existing %s, which an interrupted apply may have made, "+
		"import it, with this resource's address:\n\n  terraform import %s.NAME %s", op.kind.Noun, op.kind.Type, name)
}

// fieldStep matches the first step of an api.Error's Field: a name, an index or a quoted key.
var fieldStep = regexp.MustCompile(`^(?:\.?(\w+)|\[(\d+)\]|\[("(?:[^"\\]|\\.)*")\])`)

// locate returns the longest start of an API field that is a path in the
// schema. It stops at a set, whose members have no index.
func (op *Operation) locate(ctx context.Context, field string) path.Path {
	field = cmp.Or(op.kind.Aliases[field], field)
	at, within := path.Empty(), op.schema(ctx).Type()
	for {
		step := fieldStep.FindStringSubmatch(field)
		if step == nil {
			return at
		}
		next, inner := descend(at, within, step[1], step[2], step[3])
		if inner == nil {
			return at
		}
		at, within, field = next, inner, field[len(step[0]):]
	}
}

// descend takes one step into a type. It returns a nil type if the step does not fit.
func descend(at path.Path, within attr.Type, name, index, quotedKey string) (path.Path, attr.Type) {
	switch within := within.(type) {
	case types.ObjectType:
		return at.AtName(name), within.AttrTypes[name]
	case types.ListType:
		if i, err := strconv.Atoi(index); err == nil {
			return at.AtListIndex(i), within.ElemType
		}
	case types.MapType:
		if key, err := strconv.Unquote(quotedKey); err == nil {
			return at.AtMapKey(key), within.ElemType
		}
	}
	return at, nil
}
