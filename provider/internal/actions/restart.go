package actions

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/action"
)

func newRestart() action.Action {
	return &onSandbox[common]{
		typeName: "ingle_restart", verb: "restart", timeout: 10 * time.Minute, invoke: restart,
		description: "Ends a sandbox's processes, boots it from its disk, and waits until it is ready. Its files are kept.",
	}
}

func restart(ctx context.Context, in invocation, _ common) error {
	if _, err := in.client.RestartSandbox(ctx, in.sandbox.ID); err != nil {
		return err
	}
	in.progress("restarted " + in.sandbox.Name)
	if _, err := in.client.WaitSandbox(ctx, in.sandbox.ID, in.progress); err != nil {
		return fmt.Errorf("it was restarted, but is not ready: %w", err)
	}
	return nil
}
