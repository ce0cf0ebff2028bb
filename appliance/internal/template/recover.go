package template

import (
	"context"
	"os"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/templates"
)

// Recover records the built-in templates and this host's files, starts again its
// builds that were interrupted, and removes the files that nothing needs.
func (s *Service) Recover(ctx context.Context) error {
	for _, builtin := range templates.All() {
		err := s.Store.Templates.Insert(ctx, &store.Template{Object: store.NewObject(store.BuiltinTeam, builtin.Name)}, store.Claim{})
		if err != nil && !api.HasCode(err, api.CodeNameTaken) {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	all, err := s.Store.Templates.All(ctx)
	if err == nil && s.Parcels != nil && s.hostID == "" {
		s.hostID, err = s.Store.OnlyHost(ctx)
	}
	if err == nil && s.Parcels != nil {
		err = s.takeStock(ctx, all)
	}
	if err != nil {
		return err
	}
	for _, t := range all {
		s.recoverVersions(t)
		if err := s.resume(ctx, t); err != nil {
			return err
		}
	}
	s.recovered = true
	s.sweep()
	s.builds.Go(s.sweepRegularly)
	if s.Parcels != nil {
		s.builds.Go(s.keepUploading)
	}
	if s.inFleet() {
		s.builds.Go(s.tendBuilds)
	}
	return nil
}

func (s *Service) recoverVersions(t *store.Template) {
	for _, b := range versions(t) {
		// Its directory's time is that of its last use.
		if dir, err := os.Stat(s.dirs.build(b.ID)); err == nil && !s.dirs.lacks(relative.root(b.ID)) {
			s.offerRoot(version{b, t.TeamID}, dir.ModTime())
		}
		if err := s.removeStaleShapes(b); err != nil {
			s.Log.Error("remove outdated shapes", "template", t.Name, "error", err)
		}
	}
}

// resume starts a template's interrupted build again, unless that is another host's.
func (s *Service) resume(ctx context.Context, t *store.Template) error {
	switch {
	case !t.Building():
	case s.Parcels == nil:
		s.start(t)
	case !s.inFleet():
		return s.restart(ctx, t, "")
	case t.Latest.HostID == s.hostID || t.Latest.HostID == "":
		return s.restart(ctx, t, s.hostID)
	}
	return nil
}
