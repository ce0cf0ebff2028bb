package store

import (
	"testing"

	"github.com/ingle-sh/ingle/appliance/internal/store/pgtest"
)

func TestPostgresOpens(t *testing.T) {
	s, err := OpenPostgres(t.Context(), pgtest.URL(t))
	check(t, err)
	defer s.Close()
	check(t, s.ReplaceFirstKey(t.Context(), "digest"))
	check(t, s.Ping(t.Context()))
}
