package preview

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

var _ lifecycle.Placed = model{}

type model struct {
	lifecycle.Unnamed
	Sandbox     types.String `tfsdk:"sandbox"`
	Port        types.Int64  `tfsdk:"port"`
	Access      types.String `tfsdk:"access"`
	RewriteHost types.Bool   `tfsdk:"rewrite_host"`
	SandboxID   types.String `tfsdk:"sandbox_id"`
	URL         types.String `tfsdk:"url"`
}

// Place has the sandbox as the configuration gives it, so that an import of it plans no change.
func (m model) Place() types.String {
	if m.Sandbox.IsNull() {
		return types.StringNull()
	}
	return types.StringValue(join(m.Sandbox.ValueString(), m.port()))
}

func (m model) port() int { return int(m.Port.ValueInt64()) }

func (m model) toAPI() api.PreviewSpec {
	return api.PreviewSpec{Access: m.Access.ValueString(), RewriteHost: m.RewriteHost.ValueBool()}
}

// fromAPI returns m with all that the appliance knows, which does not include
// how the sandbox was referred to.
func (m model) fromAPI(p *api.Preview) model {
	m.ID = types.StringValue(join(p.SandboxID, p.Port))
	m.Port = types.Int64Value(int64(p.Port))
	m.Access = types.StringValue(p.Access)
	m.RewriteHost = types.BoolValue(p.RewriteHost)
	m.SandboxID = types.StringValue(p.SandboxID)
	m.URL = types.StringValue(p.URL)
	return m
}

// join makes the resource's ID. The API finds a preview by these two, and never by its own ID.
func join(sandbox string, port int) string { return sandbox + "/" + strconv.Itoa(port) }

func split(id string) (sandbox string, port int, err error) {
	sandbox, digits, _ := strings.Cut(id, "/")
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || number == 0 || sandbox == "" {
		return "", 0, fmt.Errorf("%q is not SANDBOX/PORT; give a sandbox's name or ID and a port, such as agent/3000", id)
	}
	return sandbox, int(number), nil
}
