package server

import (
	"strconv"

	"github.com/ingle-sh/ingle/appliance/api"
)

func (s *server) showTemplate(c call, ref string) (api.Template, error) {
	return settled(c, ref, shown(s.Templates.Get), func(t api.Template) string { return t.ID }, s.Templates.Wait)
}

func (s *server) updateTemplate(c call) error {
	var spec api.TemplateSpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	id, err := s.Templates.Update(c.ctx, c.team, c.ref, spec)
	if err != nil {
		return err
	}
	return c.reply(s.showTemplate(c, id))
}

func (s *server) rebuildTemplate(c call) error {
	id, err := s.Templates.Rebuild(c.ctx, c.team, c.ref)
	if err != nil {
		return err
	}
	return c.reply(s.showTemplate(c, id))
}

func (s *server) buildLog(c call) error {
	version, err := strconv.Atoi(c.Param("version"))
	if err != nil {
		return api.Invalid("version", "%q is not a version; give a build's number", clip(c.Param("version")))
	}
	return c.stream("text/plain; charset=utf-8")(s.Templates.BuildLog(c.ctx, c.team, c.ref, version))
}

func (s *server) getArchive(c call) error {
	return c.reply(s.Templates.Archive(c.team, c.Param("sha256")))
}

func (s *server) putArchive(c call) error {
	body, err := c.upload(api.MaxArchiveBytes)
	if err != nil {
		return err
	}
	archive, err := s.Templates.PutArchive(c.team, c.Param("sha256"), body)
	return c.reply(archive, body.blame(err))
}
