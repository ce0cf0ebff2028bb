package template

import (
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func TestOnlyAnUnusedAutomaticTemplateExpires(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		template store.Template
		age      time.Duration
		used     bool
		want     bool
	}{
		"a user's":            {store.Template{}, 48 * time.Hour, false, false},
		"shared and recent":   {store.Template{Automatic: true}, time.Hour, false, false},
		"shared and old":      {store.Template{Automatic: true}, 48 * time.Hour, false, true},
		"old, with a sandbox": {store.Template{Automatic: true}, 48 * time.Hour, true, false},
		"a new sandbox's":     {store.Template{Automatic: true, SandboxID: "s"}, time.Second, false, false},
		"an orphan":           {store.Template{Automatic: true, SandboxID: "s"}, time.Hour, false, true},
	} {
		s, fresh := newService(t)
		c.template.Object = fresh.Object
		check(t, s.Store.Templates.Insert(t.Context(), &c.template, store.Claim{}))
		if c.used {
			insertSandbox(t, s, &store.Sandbox{TemplateID: fresh.ID})
		}
		expired, err := s.expire(t.Context(), &c.template, time.Now().Add(c.age))
		check(t, err)
		if kept, err := s.Store.Templates.Has(t.Context(), fresh.ID); expired != c.want || kept == c.want || err != nil {
			t.Errorf("%s: expired %t, kept %t, %v", name, expired, kept, err)
		}
	}
}
