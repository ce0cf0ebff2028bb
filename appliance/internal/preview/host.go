package preview

// Has reports whether a request's Host is that of a preview.
func (s Site) Has(host string) bool {
	_, _, ok := s.parse(host)
	return ok
}
