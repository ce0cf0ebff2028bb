package server

import (
	"encoding/base64"
	"math"
	"regexp"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const maxPathBytes = 4095

var modePattern = regexp.MustCompile(`^(0?[0-7]{3,4})?$`)

func (c call) guestPath(name string) (string, error) {
	path := c.query.Get(name)
	switch {
	case path == "":
		return "", api.Invalid(name, "is required; give a path in the sandbox")
	case len(path) > maxPathBytes || strings.ContainsRune(path, 0):
		return "", api.Invalid(name, "is not a path; use at most %d bytes, with no NUL", maxPathBytes)
	}
	return path, nil
}

// onPath checks the path and mode parameters before it wakes the sandbox.
func (s *server) onPath(c call, do func(guest *agent.Client, path string) error) error {
	path, err := c.guestPath("path")
	if err != nil {
		return err
	}
	if mode := c.query.Get("mode"); !modePattern.MatchString(mode) {
		return api.Invalid("mode", "%q is not a mode; give octal digits, such as 0644", clip(mode))
	}
	guest, err := s.Sandboxes.Agent(c.ctx, c.team, c.ref)
	if err != nil {
		return err
	}
	return do(guest, path)
}

func (s *server) readFile(c call) error {
	offset, err := c.number("offset", 0, math.MaxInt64, 0)
	if err != nil {
		return err
	}
	return s.onPath(c, func(guest *agent.Client, path string) error {
		return c.stream(echo.MIMEOctetStream)(guest.ReadFile(c.ctx, path, offset))
	})
}

func (s *server) zipDirectory(c call) error {
	return s.onPath(c, func(guest *agent.Client, path string) error {
		return c.stream("application/zip")(guest.ZipDirectory(c.ctx, path))
	})
}

func (s *server) writeFile(c call) error {
	body, err := c.upload(api.MaxFileBytes)
	if err != nil {
		return err
	}
	if strings.HasSuffix(c.query.Get("path"), "/") {
		return api.Invalid("path", "ends in a slash; add the file's name")
	}
	return s.onPath(c, func(guest *agent.Client, path string) error {
		content := audit.NewDigest(body)
		info, err := guest.WriteFile(c.ctx, path, c.query.Get("mode"), content)
		return c.reply(info, s.changed(c, content.Written(path), body.blame(err)))
	})
}

func (s *server) statFile(c call) error {
	return s.onPath(c, func(guest *agent.Client, path string) error { return c.reply(guest.StatFile(c.ctx, path)) })
}

func (s *server) deleteFile(c call) error {
	recursive, err := c.flag("recursive")
	if err != nil {
		return err
	}
	return s.onPath(c, func(guest *agent.Client, path string) error {
		remove := guest.DeleteFile
		if recursive {
			remove = guest.DeleteTree
		}
		return c.done(s.changed(c, api.AuditEvent{Action: api.ActionRemove, Path: path}, remove(c.ctx, path)))
	})
}

func (s *server) listDirectory(c call) error {
	page, err := c.page()
	if err != nil {
		return err
	}
	// A name is any bytes, which JSON could not carry as they are.
	after, err := base64.RawURLEncoding.DecodeString(page.After)
	if err != nil {
		return store.BadCursor()
	}
	return s.onPath(c, func(guest *agent.Client, path string) error {
		entries, err := guest.ListDirectory(c.ctx, path, string(after), page.Limit+1)
		result := api.Page[api.FileInfo]{Items: entries}
		if len(entries) > page.Limit {
			result.Items = entries[:page.Limit]
			result.NextCursor = base64.RawURLEncoding.EncodeToString([]byte(entries[page.Limit-1].Name))
		}
		return c.reply(result, err)
	})
}

func (s *server) makeDirectory(c call) error {
	return s.onPath(c, func(guest *agent.Client, path string) error {
		return c.done(s.changed(c, api.AuditEvent{Action: api.ActionMkdir, Path: path}, guest.MakeDirectory(c.ctx, path, c.query.Get("mode"))))
	})
}

func (s *server) makeSymlink(c call) error {
	target, err := c.guestPath("target")
	if err != nil {
		return err
	}
	return s.onPath(c, func(guest *agent.Client, path string) error {
		return c.done(s.changed(c, api.AuditEvent{Action: api.ActionSymlink, Path: path, Target: target}, guest.MakeSymlink(c.ctx, path, target)))
	})
}
