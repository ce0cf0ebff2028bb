package server

import (
	"math"
	"net/http"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func (s *server) detach(c call) error {
	var req api.DetachRequest
	if err := c.decode(&req); err != nil {
		return err
	}
	info, err := s.Sandboxes.Detach(c.ctx, c.team, c.ref, req)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusCreated, info)
}

func (s *server) listCommands(c call) error {
	page, err := c.page()
	if err != nil {
		return err
	}
	if len(page.After) > api.MaxNameLength {
		return store.BadCursor()
	}
	guest, err := s.Sandboxes.Agent(c.ctx, c.team, c.ref)
	if err != nil {
		return err
	}
	commands, err := guest.ListCommands(c.ctx, page.After, page.Limit+1)
	result := api.Page[api.CommandInfo]{Items: commands}
	if len(commands) > page.Limit {
		result.Items, result.NextCursor = commands[:page.Limit], commands[page.Limit-1].ID
	}
	return c.reply(result, err)
}

func (s *server) getCommand(c call) error {
	wait, err := c.wait()
	if err != nil {
		return err
	}
	return s.Sandboxes.WithCommand(c.ctx, c.team, c.ref, c.Param("command"), func(command agent.Command) error {
		return c.reply(command.Describe(c.ctx, wait))
	})
}

func (s *server) commandOutput(c call) error {
	offset, err := c.number("offset", 0, math.MaxInt64, 0)
	if err != nil {
		return err
	}
	follow, err := c.flag("follow")
	if err != nil {
		return err
	}
	return s.Sandboxes.WithCommand(c.ctx, c.team, c.ref, c.Param("command"), func(command agent.Command) error {
		output, err := command.OpenOutput(c.ctx, offset)
		if err != nil {
			return err
		}
		return s.streamEvents(c, command.ID, func(events *eventStream) (*api.Exit, error) {
			if follow {
				return output.Follow(c.ctx, events.send)
			}
			return output.CatchUp(c.ctx, events.send)
		})
	})
}

func (s *server) deleteCommand(c call) error {
	return c.done(s.Sandboxes.DeleteCommand(c.ctx, c.team, c.ref, c.Param("command")))
}

func (s *server) resizeTerminal(c call) error {
	var size api.TerminalSize
	if err := c.decode(&size); err != nil {
		return err
	}
	return c.done(s.Sandboxes.ResizeTerminal(c.ctx, c.team, c.ref, c.Param("command"), size))
}
