package template

import "context"

// LiveParcels returns the IDs of the parcels that templates and archives refer to.
func (s *Service) LiveParcels(ctx context.Context) ([]string, error) {
	return s.Store.FileParcels(ctx)
}

// Backlog counts the builds that run here.
func (s *Service) Backlog(context.Context) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.running), nil
}
