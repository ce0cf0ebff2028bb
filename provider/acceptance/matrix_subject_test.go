package acceptance_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// subject is one row of the matrix. Its arguments are constant HCL, with sets in
// sorted order, so that they can be compared with what the API returns.
type subject struct {
	address string
	// route is the API's collection, or the object itself if singleton is set.
	route string
	// singleton is the fixed ID of an object that has no name.
	singleton string
	// sandbox and port are those of a preview, which has no name either.
	sandbox, port string
	// grants is the argument that has a grant's object. A grant has no name, and never changes.
	grants string
	// keepsName says that another name would replace it.
	keepsName bool
	// waits says that a create goes on after the appliance has answered it.
	waits bool

	// required is in force until forms take over.
	required string
	// optional are all set at first, and unset from the last to the first, one
	// entry an apply. The tests of failures set only the first.
	optional []string
	// changed are other values for some of required and the first of optional.
	changed string
	// forms are whole configurations that it goes through in place afterwards,
	// for arguments that exclude others.
	forms []string
	// stays are the arguments whose values the object keeps when they are unset.
	stays []string
	// defaults are the values that the object has for some arguments that are unset.
	defaults arguments
	// neededToCreate is an argument in required that can be unset afterwards, to no effect.
	neededToCreate string
	// edit is the method and JSON body of a change that is made outside Terraform.
	editMethod, edit string
}

func (s subject) kind() string { return strings.Split(s.address, ".")[0] }

// name is that of the subject's object until it is renamed.
func (s subject) name() string { return "matrix-" + strings.Split(s.address, ".")[1] }

func (s subject) named() bool { return s.singleton+s.port+s.grants == "" }

// ref is what imports the subject's object, given its name or its ID.
func (s subject) ref(nameOrID string) string {
	if s.port != "" {
		return s.sandbox + "/" + s.port
	}
	if s.grants != "" && !api.IsID(nameOrID) {
		return "fixture/" + s.grants + "/fixture"
	}
	return cmp.Or(s.singleton, nameOrID)
}

// arguments are those of a resource, as JSON decodes them.
type arguments map[string]any

// with evaluates pieces of HCL. A later one overrides an earlier one.
func (s subject) with(t *testing.T, pieces ...string) arguments {
	t.Helper()
	args := arguments{}
	if s.named() {
		args["name"] = s.name()
	}
	for _, piece := range pieces {
		file, diags := hclsyntax.ParseConfig([]byte(piece), s.address, hcl.InitialPos)
		if diags.HasErrors() {
			t.Fatal(diags)
		}
		for name, attribute := range file.Body.(*hclsyntax.Body).Attributes {
			value, diags := attribute.Expr.Value(nil)
			if diags.HasErrors() {
				t.Fatal(diags)
			}
			args[name] = decode(t, must(ctyjson.SimpleJSONValue{Value: value}.MarshalJSON())(t))
		}
	}
	return args
}

// small is the configuration for the tests of failures.
func (s subject) small(t *testing.T) arguments { return s.with(t, s.required, s.optional[0]) }

// updated returns args with another name and other values.
func (s subject) updated(t *testing.T, args arguments) arguments {
	args = maps.Clone(args)
	maps.Copy(args, s.with(t, s.changed))
	if s.named() && !s.keepsName {
		args["name"] = s.name() + "-renamed"
	}
	return args
}

// life returns the configurations that the subject goes through in place: all
// set, then updated, then with less and less, then its other forms.
func (s subject) life(t *testing.T) []arguments {
	setting := func(n int) arguments { return s.with(t, append([]string{s.required}, s.optional[:n]...)...) }
	life := []arguments{setting(len(s.optional))}
	for n := len(s.optional); n > 0; n-- {
		life = append(life, s.updated(t, setting(n)))
	}
	life = append(life, setting(0))
	for _, form := range s.forms {
		life = append(life, s.with(t, form))
	}
	return life
}

// call sends a request to the API, and returns the answer.
func call(t *testing.T, a *harness.Appliance, method, path, body string) map[string]any {
	t.Helper()
	req := must(http.NewRequestWithContext(t.Context(), method, a.Endpoint+path, strings.NewReader(body)))(t)
	req.Header.Set("Authorization", "Bearer "+a.APIKey)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	answer := must(io.ReadAll(resp.Body))(t)
	if resp.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s", method, path, answer)
	}
	if len(answer) == 0 {
		return nil
	}
	return decode(t, answer).(map[string]any)
}

// objects returns what the appliance has of the subject, under any of its names.
func (s subject) objects(t *testing.T, a *harness.Appliance) (found []map[string]any) {
	t.Helper()
	answer := call(t, a, http.MethodGet, s.route, "")
	if s.singleton != "" {
		if rules := without(answer, isEmpty).(map[string]any); rules["allow"] == nil && rules["deny"] == nil {
			return nil
		}
		answer["id"] = s.singleton
		return append(found, answer)
	}
	for _, item := range answer["items"].([]any) {
		if object := item.(map[string]any); s.port != "" {
			object["sandbox"] = s.sandbox
			found = append(found, object)
		} else if name, _ := object["name"].(string); strings.HasPrefix(name, s.name()) || object[s.grants] != nil {
			found = append(found, object)
		}
	}
	return found
}

// path returns the URL path of the subject's object.
func (s subject) path(id string) string {
	if s.singleton != "" {
		return s.route
	}
	return s.route + "/" + cmp.Or(s.port, id)
}

// differences compares an object with its arguments, and with those that it had before.
func (s subject) differences(object map[string]any, before, now arguments) (found []string) {
	ignored := func(name string, value any) bool {
		off := name == "failover" && value == false // which the API omits
		return isLocal(name, value) || isEmpty(name, value) || off || name == "sha256" || name == "directory"
	}
	held, declared := without(object, ignored).(map[string]any), without(map[string]any(now), ignored).(map[string]any)
	for name := range before {
		if _, set := now[name]; !set {
			declared[name] = s.defaults[name]
			if slices.Contains(s.stays, name) {
				declared[name] = before[name]
			}
		}
	}
	for name, want := range declared {
		if !reflect.DeepEqual(held[name], want) {
			found = append(found, fmt.Sprintf("%s is %v, want %v", name, held[name], want))
		}
	}
	return found
}

// isLocal holds for the arguments that the appliance does not return.
func isLocal(name string, _ any) bool {
	return name == "timeouts" || name == "team" || strings.HasSuffix(name, "_wo") || strings.HasSuffix(name, "_wo_version")
}

func isEmpty(_ string, value any) bool {
	list, isList := value.([]any)
	return isList && len(list) == 0
}

// without returns a copy of a JSON value that lacks some members, at any depth.
func without(value any, drop func(name string, value any) bool) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for name, member := range value {
			if !drop(name, member) {
				kept[name] = without(member, drop)
			}
		}
		return kept
	case []any:
		var kept []any
		for _, element := range value {
			kept = append(kept, without(element, drop))
		}
		return kept
	}
	return value
}

func decode(t *testing.T, raw []byte) (value any) {
	t.Helper()
	if err := json.Unmarshal(raw, &value); err != nil {
		t.Fatal(err)
	}
	return value
}
