package template

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// readAll returns every template, and the files of builds in the order that forgetBuilds needs.
func (s *Service) readAll(ctx context.Context) (files []*store.TemplateFile, all []*store.Template, err error) {
	if s.Parcels != nil {
		if files, err = s.Store.FilesOfBuilds(ctx); err != nil {
			return nil, nil, err
		}
	}
	all, err = s.Store.Templates.All(ctx)
	return files, all, err
}

// pruneFleet drops all the records that nothing needs. It holds s.mu only for one template at a time.
func (s *Service) pruneFleet(ctx context.Context, now time.Time) error {
	files, all, err := s.readAll(ctx)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(t *store.Template) bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		expired, failure := s.prune(ctx, t, now)
		err = errors.Join(err, failure)
		return expired
	})
	return errors.Join(err, s.forgetBuilds(ctx, files, all...), s.forgetArchives(ctx, all, now))
}

// pruneOne drops the records that a template no longer needs. The caller holds s.mu.
func (s *Service) pruneOne(ctx context.Context, templateID string) error {
	files, err := s.Store.FilesOfTemplates(ctx, templateID)
	if err != nil {
		return err
	}
	t, err := s.Store.Templates.InAnyTeam(ctx, templateID)
	if api.HasCode(err, api.CodeNotFound) {
		return s.forgetBuilds(ctx, files)
	}
	if err != nil {
		return err
	}
	return errors.Join(s.retire(ctx, t), s.forgetBuilds(ctx, files, t))
}

// prune deletes a template and says so, or else retires its old versions. The caller holds s.mu.
func (s *Service) prune(ctx context.Context, t *store.Template, now time.Time) (expired bool, err error) {
	if expired, err = s.expire(ctx, t, now); expired {
		return true, nil
	}
	return false, errors.Join(err, s.retire(ctx, t))
}

// retire forgets the earlier versions that are no longer kept, in the record and
// in t. The caller holds s.mu.
func (s *Service) retire(ctx context.Context, t *store.Template) error {
	idle := func(b *store.Build) bool { return s.pins[b.ID] == 0 && time.Since(b.AcquiredAt) > acquiredGrace }
	unused := map[string]bool{}
	for _, b := range t.Earlier[:max(0, len(t.Earlier)-keptEarlier)] {
		if !idle(b) {
			continue
		}
		if used, err := s.Store.VersionHasSandbox(ctx, t.ID, b.Version); err != nil {
			return err
		} else if !used {
			unused[b.ID] = true
		}
	}
	if len(unused) == 0 {
		return nil
	}
	// Since t was read, another host may have added a version or taken one up.
	now, err := s.Store.AmendTemplate(ctx, t.ID, func(t *store.Template) error {
		t.Earlier = slices.DeleteFunc(t.Earlier, func(b *store.Build) bool { return unused[b.ID] && idle(b) })
		return nil
	})
	if err == nil {
		*t = *now
	}
	return unlessMoot(err)
}
