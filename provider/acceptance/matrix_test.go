package acceptance_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// TestEveryResource puts all subjects in one configuration, so that each command
// tests them all. The cases take turns, as an appliance has only one ceiling.
func TestEveryResource(t *testing.T) {
	w := ownWorkspace(t, "--cost-per-vcpu-hour", "1", "--host-label", "zone=a")
	w.ok(w.Client.CreateEgressPolicy(t.Context(), api.EgressPolicySpec{Name: "fixture"}))
	w.ok(w.Client.CreateSecret(t.Context(), api.SecretCreate{SecretSpec: api.SecretSpec{Name: "fixture", Preset: "github"}, Value: "fixture-value"}))
	w.ok(w.Client.CreatePrincipal(t.Context(), api.PrincipalSpec{Name: "fixture"}))
	w.Sandbox(t, api.SandboxSpec{Name: "fixture"})
	w.ok(w.Client.PauseSandbox(t.Context(), "fixture"))
	w.ok(w.Client.CreateSnapshot(t.Context(), api.SnapshotSpec{Name: "fixture", Sandbox: "fixture"}))
	rows := subjects(t, w.Tiny(t), harness.Registry(t))

	for _, c := range []struct {
		name string
		run  func(*matrix)
	}{
		{"create, import, outside edit, update, unset, destroy", (*matrix).wholeLife},
		{"lost responses, outside delete", (*matrix).lostResponses},
		{"SIGINT", func(m *matrix) { m.interrupted(syscall.SIGINT) }},
		{"SIGKILL", func(m *matrix) { m.interrupted(syscall.SIGKILL) }},
	} {
		passed := t.Run(c.name, func(t *testing.T) {
			m := &matrix{project: newProject(t, w.Appliance), a: w.Appliance, rows: rows, key: api.NewKey(), ids: map[string]string{}}
			m.declare("")
			c.run(m)
			m.gone()
		})
		if !passed {
			t.Fatal("the remaining cases did not run, since this one has left its objects")
		}
	}
}

// matrix is a project that declares every subject.
type matrix struct {
	*project
	a    *harness.Appliance
	rows []subject
	key  api.SecretValue

	// These are by address.
	before, now map[string]arguments
	ids         map[string]string
}

// configure gives each subject its arguments.
func (m *matrix) configure(of func(subject) arguments) *matrix {
	m.before, m.now = m.now, map[string]arguments{}
	for _, s := range m.rows {
		m.now[s.address] = of(s)
	}
	return m.save()
}

func (m *matrix) save() *matrix {
	resources := map[string]map[string]arguments{}
	for _, s := range m.rows {
		kind, label, _ := strings.Cut(s.address, ".")
		if resources[kind] == nil {
			resources[kind] = map[string]arguments{}
		}
		resources[kind][label] = m.now[s.address]
	}
	config := must(json.MarshalIndent(map[string]any{"resource": resources}, "", "  "))(m.t)
	m.write("subjects.tf.json", strings.NewReplacer(theKey, string(m.key), theDigest, api.KeyDigest(m.key)).Replace(string(config)))
	return m
}

func (m *matrix) small() *matrix {
	return m.configure(func(s subject) arguments { return s.small(m.t) })
}

func (m *matrix) updated() *matrix {
	return m.configure(func(s subject) arguments { return s.updated(m.t, s.small(m.t)) })
}

// each is the plan that does the same to every subject that it can be done to.
func (m *matrix) each(action string) actions {
	all := actions{}
	for _, s := range m.rows {
		if action != "update" || s.grants == "" {
			all[s.address] = action
		}
	}
	return all
}

// holds checks that the appliance has exactly one object for each subject, the
// same as before, and that it is as declared.
func (m *matrix) holds(when string) {
	m.t.Helper()
	for _, s := range m.rows {
		objects := s.objects(m.t, m.a)
		if s.singleton != "" && len(m.now[s.address]) == 0 && len(objects) == 0 {
			continue // declared with no rules
		}
		if len(objects) != 1 {
			m.t.Fatalf("%s, the appliance has %d objects for %s", when, len(objects), s.address)
		}
		id := objects[0]["id"].(string)
		if was, known := m.ids[s.address]; known && was != id {
			m.t.Errorf("%s, %s is another object", when, s.address)
		}
		m.ids[s.address] = id
		for _, difference := range s.differences(objects[0], m.before[s.address], m.now[s.address]) {
			m.t.Errorf("%s, in %s, %s", when, s.address, difference)
		}
	}
	if m.t.Failed() {
		m.t.FailNow()
	}
}

func (m *matrix) gone() {
	m.t.Helper()
	for _, s := range m.rows {
		if left := s.objects(m.t, m.a); len(left) > 0 {
			m.t.Errorf("%s outlived destroy: %v", s.address, left)
		}
	}
}

func (m *matrix) wholeLife() {
	lives, longest := map[string][]arguments{}, 0
	for _, s := range m.rows {
		lives[s.address] = s.life(m.t)
		longest = max(longest, len(lives[s.address]))
	}
	stage := func(n int) func(subject) arguments {
		return func(s subject) arguments { return lives[s.address][min(n, len(lives[s.address])-1)] }
	}

	m.configure(stage(0)).apply().did(m.each("create"))
	m.holds("after the create")
	m.settled()

	m.imports(func(s subject) string { return s.ref(m.ids[s.address]) })
	m.imports(func(s subject) string { return s.ref(s.name()) })

	m.editOutside()
	m.apply().did(m.each("update"))
	m.holds("after an outside edit")

	m.configure(stage(1)).apply().did(m.each("update"))
	m.holds("after the update")
	m.settled()

	for n := 2; n < longest; n++ {
		m.configure(stage(n)).apply()
		m.holds("after unsetting")
		if m.changesForm(n) {
			m.settled()
		}
	}
	m.settled()
	m.origins()
	m.destroy().did(m.each("delete"))
}

// changesForm reports whether a stage is one after which a subject sets
// something again. Any other diff that it leaves lasts until the end.
func (m *matrix) changesForm(stage int) bool {
	return slices.ContainsFunc(m.rows, func(s subject) bool {
		return stage > len(s.optional) && stage <= len(s.optional)+len(s.forms)
	})
}

// imports adopts the objects in another project, which must find nothing to change.
func (m *matrix) imports(ref func(subject) string) {
	m.t.Helper()
	other := &matrix{project: newProject(m.t, m.a), rows: m.rows, key: m.key}
	other.configure(func(s subject) arguments {
		return without(map[string]any(m.now[s.address]), func(name string, _ any) bool {
			return name == "timeouts" || strings.HasSuffix(name, "_wo_version") // only the state has these
		}).(map[string]any)
	})
	var blocks string
	for _, s := range m.rows {
		blocks += importBlock(s.address, ref(s))
	}
	other.declare("%s", blocks).apply().did(m.each("import"))
	other.settled()
}

// origins plans the unsetting of what only a create needs.
func (m *matrix) origins() {
	was := m.now
	m.configure(func(s subject) arguments {
		args := maps.Clone(was[s.address])
		delete(args, s.neededToCreate)
		return args
	}).settled()
	m.configure(func(s subject) arguments { return was[s.address] })
}

func (m *matrix) editOutside() {
	for _, s := range m.rows {
		if s.grants != "" {
			continue
		}
		body := map[string]any{}
		if s.editMethod == http.MethodPut && s.port == "" { // which takes the whole spec
			body = s.objects(m.t, m.a)[0]
			maps.DeleteFunc(body, func(name string, _ any) bool { return m.now[s.address][name] == nil })
		}
		maps.Copy(body, decode(m.t, []byte(s.edit)).(map[string]any))
		call(m.t, m.a, s.editMethod, s.path(m.ids[s.address]), string(must(json.Marshal(body))(m.t)))
	}
}

// deleteOutside returns the plan that must follow.
func (m *matrix) deleteOutside() actions {
	want := m.each("create")
	for _, s := range m.rows {
		if s.singleton != "" {
			call(m.t, m.a, http.MethodPut, s.route, "{}")
			want[s.address] = "update"
		} else {
			call(m.t, m.a, http.MethodDelete, s.path(m.ids[s.address]), "")
		}
	}
	clear(m.ids)
	m.key = api.NewKey()
	m.save()
	return want
}
