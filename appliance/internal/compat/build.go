package compat

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

func buildID(version int) string { return strconv.Itoa(version) }

// buildError has the form from which clients read a code.
func buildError(b *api.Build) string {
	if strings.HasPrefix(b.StatusMessage, "step") {
		return "step_failed: " + b.StatusMessage
	}
	return "build_failed: " + b.StatusMessage
}

// builds returns those that a template still knows of, newest first. Of all but
// the latest it knows only that they succeeded.
func builds(t *api.Template) (known []api.Build) {
	if t.LatestBuild != nil {
		known = append(known, *t.LatestBuild)
	}
	for _, version := range slices.Backward(t.Versions) {
		if t.LatestBuild == nil || version != t.LatestBuild.Version {
			known = append(known, api.Build{Version: version, State: api.BuildReady})
		}
	}
	return known
}

func showBuild(t *api.Template, b api.Build) object {
	shown := object{
		"id": buildID(b.Version), "template_id": t.ID, "status": b.State, "created_at": stamp(t.CreatedAt), "finalized_at": (*stamp)(b.FinishedAt),
		"build_spec_hash": fmt.Sprintf("%x", sha256.Sum256(marshal(t.TemplateSpec))),
	}
	if !b.StartedAt.IsZero() {
		shown["created_at"], shown["started_at"] = stamp(b.StartedAt), stamp(b.StartedAt)
	}
	if b.State == api.BuildFailed {
		shown["error_message"] = buildError(&b)
	}
	return shown
}

// findBuild returns the build that the path names.
func (c *call) findBuild() (*api.Template, api.Build, error) {
	t, err := c.findTemplate(c.ref)
	if err != nil {
		return nil, api.Build{}, err
	}
	for _, b := range builds(t) {
		if buildID(b.Version) == c.r.PathValue("build") {
			return t, b, nil
		}
	}
	return nil, api.Build{}, api.Errorf(api.CodeNotFound, "template %s has no build %.40q; only its latest build and its versions are kept",
		templateName(t), c.r.PathValue("build"))
}

func (c *call) rebuild() error {
	t, err := c.findTemplate(c.ref)
	if err != nil {
		return err
	}
	if t, err = c.client.RebuildTemplate(c.ctx, t.ID, api.RebuildRequest{}); err != nil {
		return err
	}
	return c.reply(http.StatusCreated, showBuild(t, *t.LatestBuild))
}

func (c *call) listBuilds() error {
	t, err := c.findTemplate(c.ref)
	if err != nil {
		return err
	}
	var shown []object
	for _, b := range builds(t) {
		shown = append(shown, showBuild(t, b))
	}
	return replyWindow(c, shown)
}

func (c *call) getBuild() error {
	t, b, err := c.findBuild()
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, showBuild(t, b))
}

func (c *call) cancelBuild() error {
	t, b, err := c.findBuild()
	if err == nil && b.State == api.BuildBuilding {
		_, err = c.client.CancelBuild(c.ctx, t.ID)
	}
	return c.done(err)
}

func (c *call) buildLog() error {
	t, b, err := c.findBuild()
	if err != nil {
		return err
	}
	log, err := c.client.FollowBuildLog(c.ctx, t.ID, b.Version)
	if err != nil {
		return err
	}
	defer log.Close()
	events, stop := c.openEvents()
	defer stop()
	text := &textWriter{emit: func(text string) error { return events.send(object{"stream": "stdout", "text": text}) }}
	if _, err = io.Copy(text, log); err == nil {
		err = text.Close()
	}
	if err == nil {
		_, b, err = c.findBuild()
	}
	if err == nil {
		err = events.send(object{"stream": "system", "text": "", "finished": true, "status": b.State})
	}
	abortOn(err)
	return nil
}
