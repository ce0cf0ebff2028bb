package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// operation is one of the OpenAPI document's that needs a key.
type operation struct {
	*openapi3.Operation
	method, path string
	// params include those of its path.
	params openapi3.Parameters
	// kind is the collection whose object the path names, if it names one of a team's.
	kind string
}

var namesAnObject = regexp.MustCompile(`^/v1/([a-z-]+)/(\{\w+\})`)

func guardedOperations(t *testing.T) (ops []operation) {
	paths := harness.Must(openapi3.NewLoader().LoadFromData(api.OpenAPI))(t).Paths.Map()
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		byMethod := paths[path].Operations()
		for _, method := range slices.Sorted(maps.Keys(byMethod)) {
			op := operation{Operation: byMethod[method], method: method, path: path, params: slices.Concat(paths[path].Parameters, byMethod[method].Parameters)}
			if match := namesAnObject.FindStringSubmatch(path); match != nil && match[1] != "hosts" {
				op.kind = match[1]
			}
			if op.Security == nil {
				ops = append(ops, op)
			}
		}
	}
	return ops
}

func (op operation) takes(role api.Role) bool {
	return slices.Contains(op.Extensions["x-ingle-roles"].([]any), any(string(role)))
}

// harmless is true of one that must neither change nor wake anything.
func (op operation) harmless() bool { return op.method == "GET" && op.takes(api.RoleReadOnly) }

func (op operation) succeedsWith(status int) bool { return op.Responses.Status(status) != nil }

// schema is that of its JSON body, or nil.
func (op operation) schema() *openapi3.SchemaRef {
	if op.RequestBody == nil || op.RequestBody.Value.Content["application/json"] == nil {
		return nil
	}
	return op.RequestBody.Value.Content["application/json"].Schema
}

// samples make a request of each operation that would succeed. A body goes by its schema's name,
// and a parameter by its own, or by that and the operation's. ${KIND} is one of a party's objects.
var samples = map[string]string{
	"port": "80", "command": "job", "variable": "BOUND", "version": "1", "token": "${tokens}", "revokePreviewToken.token": "${preview-tokens}",
	"path": "/tmp/dir/file", "listDirectory.path": "/tmp/dir", "makeDirectory.path": "/tmp/dir", "zipDirectory.path": "/tmp/dir",
	"makeSymlink.path": "/tmp/link", "target": "/tmp/dir",

	"SandboxSpec":        `{"name":"roles-new","template":"${bootable}"}`,
	"SandboxUpdate":      `{"metadata":{"changed":"yes"}}`,
	"RollbackRequest":    `{"snapshot":"${snapshots}"}`,
	"TokenRequest":       `{}`,
	"PreviewSpec":        `{"access":"private"}`,
	"SecretAttachment":   `{"secret":"${secrets}"}`,
	"ExecRequest":        `{"args":["true"]}`,
	"StreamRequest":      `{"args":["true"]}`,
	"DetachRequest":      `{"args":["true"]}`,
	"TerminalSize":       `{"columns":100,"rows":30}`,
	"SignalRequest":      `{"signal":"SIGCONT"}`,
	"SnapshotSpec":       `{"name":"roles-new","sandbox":"${sandboxes}"}`,
	"SnapshotUpdate":     `{"name":"roles-renamed"}`,
	"TemplateSpec":       `{"name":"roles-new","from_archive":"a.tar","archive_sha256":"${archives}"}`,
	"updateTemplate":     `{"name":"roles-renamed","from_archive":"a.tar","archive_sha256":"${archives}"}`,
	"RebuildRequest":     `{}`,
	"SecretCreate":       `{"name":"roles-new","preset":"github","value":"v"}`,
	"SecretUpdate":       `{"value":"changed"}`,
	"EgressPolicySpec":   `{"name":"roles-new"}`,
	"EgressPolicyUpdate": `{"name":"roles-renamed"}`,
	"EgressRules":        `{"allow":[{"host":"roles.example.com"}]}`,
	"EgressCheck":        `{"target":"roles.example.com"}`,
	"TeamSpec":           `{"name":"roles-new"}`,
	"TeamUpdate":         `{"quota":{"snapshots":1000}}`,
	"PrincipalSpec":      `{"name":"roles-new"}`,
	"PrincipalUpdate":    `{"kind":"service"}`,
	"APIKeySpec":         `{"name":"roles-new","principal":"${principals}","role":"read_only"}`,
	"APIKeyUpdate":       `{"name":"roles-renamed"}`,
	"OIDCTrustSpec":      `{"name":"roles-new","principal":"${principals}","role":"read_only",` + anIssuer + `}`,
	"OIDCTrustUpdate":    `{"subject":"changed"}`,
	"GrantSpec":          `{"principal":"${colleague}","secret":"${secrets}"}`,
	"SessionRequest":     `{}`,
}

// anIssuer is never asked for its keys, since nobody signs in.
const anIssuer = `"issuer":"https://issuer.invalid","audience":"ingle","subject":"pipeline"`

// reference is a field or query parameter that names another object.
type reference struct {
	kind string
	// shape is its JSON, if that is more than a string, and replaces are the fields that cannot go with it.
	shape, replaces string
}

var references = map[string]reference{
	"template":        {kind: "templates"},
	"from_template":   {kind: "templates", replaces: "from_archive archive_sha256"},
	"from_snapshot":   {kind: "snapshots", replaces: "template"},
	"from_sandbox":    {kind: "sandboxes", replaces: "template"},
	"sandbox":         {kind: "sandboxes", replaces: "secret"},
	"snapshot":        {kind: "snapshots", replaces: "secret"},
	"secret":          {kind: "secrets"},
	"secrets":         {kind: "secrets", shape: `{"KEY":%q}`},
	"egress_policies": {kind: "egress-policies", shape: `[%q]`},
	"principal":       {kind: "principals"},
	"owner":           {kind: "principals"},
	"archive_sha256":  {kind: "archives"},
	"files":           {kind: "archives", shape: `{"/f":{"source":"f","sha256":%q}}`},
	"steps":           {kind: "archives", shape: `[{"copy":{"destination":"/f","source":"f","sha256":%q}}]`},
}

var describesAReference = regexp.MustCompile(`(?i)names? or (an )?IDs?`)

// references lists its fields and query parameters that name another object.
func (op operation) references(t *testing.T) (names []string) {
	inputs := map[string]string{}
	for _, param := range op.params {
		if param.Value.In == "query" {
			inputs[param.Value.Name] = param.Value.Description
		}
	}
	if schema := op.schema(); schema != nil {
		for name, property := range schema.Value.Properties {
			inputs[name] = property.Value.Description
		}
	}
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		if name == "host" && op.OperationID == "listSandboxes" {
			continue // every team can name every host
		}
		if _, known := references[name]; known {
			names = append(names, name)
		} else if describesAReference.MatchString(inputs[name]) {
			t.Errorf("%s of %s names an object; add it to references", name, op.OperationID)
		}
	}
	return names
}

// probe is a request in which ${KIND} is still to be filled in.
type probe struct {
	method, path, body string
	query              url.Values
	// headers are names and values in turn.
	headers []string
}

// sample returns a request that the document holds to be valid. The object in its path is ${KIND}.
func (op operation) sample(t *testing.T) probe {
	t.Helper()
	p := probe{method: op.method, path: namesAnObject.ReplaceAllString(op.path, "/v1/$1/$${$1}"), query: url.Values{}}
	find := func(names ...string) string {
		text := cmp.Or(samples[names[0]], samples[names[1]])
		if text == "" {
			t.Fatalf("%s %s has no sample; add %s to samples", op.method, op.path, names[1])
		}
		return text
	}
	for _, param := range op.params {
		switch name := param.Value.Name; {
		case param.Value.In == "query" && param.Value.Required:
			p.query.Set(name, find(op.OperationID+"."+name, name))
		case strings.Contains(p.path, "/{"+name+"}"):
			p.path = strings.Replace(p.path, "/{"+name+"}", "/"+find(op.OperationID+"."+name, name), 1)
		}
	}
	if schema := op.schema(); schema != nil {
		p.body = find(op.OperationID, strings.TrimPrefix(schema.Ref, "#/components/schemas/"))
		var value any
		harness.Check(t, json.Unmarshal([]byte(os.Expand(p.body, func(string) string { return absentArchive })), &value))
		harness.Check(t, schema.Value.VisitJSON(value))
	} else if op.RequestBody != nil {
		p.body = "${upload}"
	}
	if op.succeedsWith(101) {
		p.headers = []string{
			"Connection", "Upgrade", "Upgrade", "websocket", "Sec-WebSocket-Version", "13",
			"Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA==", "Sec-WebSocket-Protocol", api.TunnelProtocol,
		}
	}
	return p
}

// naming returns the request with one of references set to ref.
func (p probe) naming(t *testing.T, name, ref string) probe {
	if p.body == "" {
		p.query = maps.Clone(p.query)
		p.query.Set(name, ref)
		return p
	}
	var fields map[string]json.RawMessage
	harness.Check(t, json.Unmarshal([]byte(p.body), &fields))
	for other := range strings.FieldsSeq(references[name].replaces) {
		delete(fields, other)
	}
	fields[name] = fmt.Appendf(nil, cmp.Or(references[name].shape, "%q"), ref)
	p.body = string(harness.Must(json.Marshal(fields))(t))
	return p
}

// at returns the request with ref as the object in its path.
func (p probe) at(kind, ref string) probe {
	p.path = strings.Replace(p.path, "${"+kind+"}", ref, 1)
	return p
}

func (p probe) with(headers ...string) probe {
	p.headers = slices.Concat(p.headers, headers)
	return p
}

func (p probe) target() string {
	if len(p.query) == 0 {
		return p.path
	}
	return p.path + "?" + p.query.Encode()
}
