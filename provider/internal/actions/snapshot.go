package actions

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
)

type snapshotModel struct {
	common
	Name types.String `tfsdk:"name"`
}

func newSnapshot() action.Action {
	return &onSandbox[snapshotModel]{
		typeName: "ingle_snapshot", verb: "snapshot", timeout: 30 * time.Minute, invoke: snapshot,
		description: "Takes a snapshot that Terraform does not manage. It neither wakes nor pauses the sandbox.",
		attributes: map[string]schema.Attribute{"name": schema.StringAttribute{
			Optional:            true,
			MarkdownDescription: "The snapshot's name. One that is taken is an error. Unset makes up a new one each time.",
			Validators:          check.Name(),
		}},
	}
}

func snapshot(ctx context.Context, in invocation, m snapshotModel) error {
	s, err := in.client.CreateSnapshot(ctx, api.SnapshotSpec{Name: m.Name.ValueString(), Sandbox: in.sandbox.ID})
	if err == nil {
		in.progress(fmt.Sprintf("took snapshot %s (%s)", s.Name, s.ID))
	}
	return err
}
