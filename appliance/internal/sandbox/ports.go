package sandbox

import (
	"context"
	"errors"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
)

// Dial connects to a TCP port in a sandbox, waking it if need be. A pause cuts
// the connection.
func (s *Service) Dial(ctx context.Context, team, ref string, port int) (conn *agent.Conn, err error) {
	// A dial that meets a pause has done nothing, and wakes the sandbox again.
	for range 2 {
		var guest *agent.Client
		if guest, err = s.Agent(ctx, team, ref); err != nil {
			return nil, err
		}
		if conn, err = guest.Dial(ctx, port); !errors.Is(err, agent.ErrInterrupted) {
			break
		}
	}
	if api.HasCode(err, api.CodePortClosed) {
		return nil, api.Errorf(api.CodePortClosed, "nothing in the sandbox is listening on port %d; start the server first", port)
	}
	return conn, err
}
