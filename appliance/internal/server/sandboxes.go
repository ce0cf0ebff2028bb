package server

import (
	"context"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

const metadataParam = "metadata."

func (s *server) showSandbox(c call, ref string) (api.Sandbox, error) {
	return settled(c, ref, shown(s.Sandboxes.Get), func(sb api.Sandbox) string { return sb.ID },
		func(ctx context.Context, id string) { s.Sandboxes.Wait(ctx, c.team, id) })
}

// showNewSandbox also puts the call that made it in its trail.
func (s *server) showNewSandbox(c call, id string) (api.Sandbox, error) {
	if err := s.concern(context.WithoutCancel(c.ctx), c.entry, id); err != nil {
		return api.Sandbox{}, err
	}
	return s.showSandbox(c, id)
}

func (s *server) listSandboxes(c call) error {
	page, err := c.page()
	if err != nil {
		return err
	}
	filter := api.SandboxFilter{
		State: api.SandboxState(c.query.Get("state")), Template: c.query.Get("template"), Host: c.query.Get("host"),
		NamePrefix: c.query.Get("name_prefix"), Metadata: map[string]string{},
	}
	for name := range c.query {
		if key, ok := strings.CutPrefix(name, metadataParam); ok {
			filter.Metadata[key] = c.query.Get(name)
		}
	}
	if err := api.CheckMetadata(filter.Metadata); err != nil {
		return err
	}
	return c.reply(s.Sandboxes.List(c.ctx, c.team, filter, page))
}

func (s *server) listSnapshots(c call) error {
	page, err := c.page()
	if err != nil {
		return err
	}
	return c.reply(s.Sandboxes.ListSnapshots(c.ctx, c.team, c.query.Get("sandbox"), page))
}
