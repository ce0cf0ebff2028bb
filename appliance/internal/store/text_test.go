package store

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ingle-sh/ingle/appliance/api"
)

var oddTexts = []string{"a\x00", "a\xff", "a\x01", "a\x0100", "a\U0010ffffff", "a\xf4\x8f", "a\ufffd"}

func TestOrderIsBytewiseAndAnyTextIsTaken(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fleet) {
		ctx, ann := t.Context(), hire(t, f.a, "ann", api.RoleOperator)
		names := []string{"B", "a", "a-c", "a.b", "a_a", "ab", "b"}
		for _, name := range slices.Backward(names) {
			f.sandbox(DefaultTeam, name, ann)
		}
		list := func(filter api.SandboxFilter, after string) (got []string) {
			found, _, err := f.b.FilterSandboxes(ctx, DefaultTeam, filter, Page{After: after, Limit: 10})
			check(t, err)
			for _, r := range found {
				got = append(got, r.Name)
			}
			return got
		}
		for _, after := range slices.Concat([]string{""}, names, oddTexts) {
			want := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name <= after })
			equal(t, fmt.Sprintf("the names after %q", after), fmt.Sprint(list(api.SandboxFilter{}, after)), fmt.Sprint(want))
		}
		for i, text := range oddTexts {
			if _, err := f.a.Sandboxes.Get(ctx, DefaultTeam, text); !api.HasCode(err, api.CodeNotFound) {
				t.Errorf("the sandbox %q: %v", text, err)
			}
			equal(t, fmt.Sprintf("names that start with %q", text), len(list(api.SandboxFilter{NamePrefix: text}, "")), 0)
			_, err := f.a.Sandboxes.Update(ctx, DefaultTeam, names[i], func(r *Sandbox) error {
				r.Metadata, r.OwnerName = map[string]string{text: text}, text
				return nil
			})
			got, getErr := f.b.Sandboxes.Get(ctx, DefaultTeam, names[i])
			check(t, errors.Join(err, getErr))
			equal(t, "a column", got.OwnerName, text)
			equal(t, fmt.Sprintf("those with the metadata %q", text), fmt.Sprint(list(api.SandboxFilter{Metadata: map[string]string{text: text}}, "")), fmt.Sprint(names[i:i+1]))
		}
		if f.a.Shared() {
			equal(t, "columns in another order", f.number(`SELECT COUNT(*) FROM information_schema.columns
				WHERE table_schema = 'public' AND table_name <> 'commits' AND data_type IN ('text', 'character varying') AND collation_name IS NULL`), 0)
			equal(t, "whether the server's own order differs", f.number(`SELECT COUNT(*) WHERE 'B' > 'a'`), 1)
		}
	})
}

func FuzzEscapedTextComesBack(f *testing.F) {
	for _, text := range oddTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if stored := escape(text); !utf8.ValidString(stored) || strings.Contains(stored, "\x00") || unescape(stored) != text {
			t.Errorf("%q is stored as %q, and comes back as %q", text, stored, unescape(stored))
		}
	})
}
