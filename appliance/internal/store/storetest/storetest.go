// Package storetest opens stores on PostgreSQL for tests. Package pgtest has the server.
package storetest

import (
	"testing"

	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/store/pgtest"
)

// Open returns a store on a new PostgreSQL database, until the test ends.
func Open(t testing.TB) *store.Store {
	t.Helper()
	return Join(t, pgtest.URL(t))
}

// Join returns a store on the database at a URL, as one more host would have, until the test ends.
func Join(t testing.TB, url string) *store.Store {
	t.Helper()
	s, err := store.OpenPostgres(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}
