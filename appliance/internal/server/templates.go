package server

import (
	"io"
	"net/http"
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
	var req api.RebuildRequest
	if c.Request().ContentLength != 0 {
		if err := c.decode(&req); err != nil {
			return err
		}
	}
	id, err := s.Templates.Rebuild(c.ctx, c.team, c.ref, req)
	if err != nil {
		return err
	}
	return c.reply(s.showTemplate(c, id))
}

func (s *server) cancelBuild(c call) error {
	id, err := s.Templates.Cancel(c.ctx, c.team, c.ref)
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
	follow, err := c.flag("follow")
	if err != nil {
		return err
	}
	send := c.stream("text/plain; charset=utf-8")
	if !follow {
		return send(s.Templates.BuildLog(c.ctx, c.team, c.ref, version))
	}
	log, err := s.Templates.FollowBuildLog(c.ctx, c.team, c.ref, version)
	return send(flushing{log, c.Response()}, err)
}

// flushing sends all that has been written before it waits for more to read.
type flushing struct {
	io.ReadCloser
	response http.Flusher
}

func (f flushing) Read(p []byte) (int, error) {
	f.response.Flush()
	return f.ReadCloser.Read(p)
}

func (s *server) getArchive(c call) error {
	return c.reply(s.Templates.Archive(c.ctx, c.team, c.Param("sha256")))
}

func (s *server) putArchive(c call) error {
	body, err := c.upload(api.MaxArchiveBytes)
	if err != nil {
		return err
	}
	archive, err := s.Templates.PutArchive(c.ctx, c.team, c.Param("sha256"), body)
	return c.reply(archive, body.blame(err))
}
