package api_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/ingle-sh/ingle/appliance/api"
)

// wireTypes gives the Go type of each object schema.
var wireTypes = map[string]any{
	"AuditEvent": api.AuditEvent{}, "AuditEventPage": api.Page[api.AuditEvent]{},
	"Archive": api.Archive{}, "Binding": api.Binding{}, "Build": api.Build{},
	"EgressPolicy": api.EgressPolicy{}, "EgressPolicyPage": api.Page[api.EgressPolicy]{},
	"EgressPolicySpec": api.EgressPolicySpec{}, "EgressPolicyUpdate": api.EgressPolicyUpdate{}, "EgressRule": api.EgressRule{},
	"EgressRules": api.EgressRules{}, "EgressCeiling": api.EgressCeiling{}, "EgressSuggestions": api.EgressSuggestions{},
	"EgressCheck": api.EgressCheck{}, "EgressVerdict": api.EgressVerdict{}, "SecretVerdict": api.SecretVerdict{},
	"Error": api.Error{}, "ErrorBody": api.ErrorBody{},
	"ExecRequest": api.ExecRequest{}, "ExecResult": api.ExecResult{}, "Exit": api.Exit{},
	"FileInfo": api.FileInfo{}, "FileInfoPage": api.Page[api.FileInfo]{},
	"Health": api.Health{}, "Readiness": api.Readiness{}, "VMM": api.VMM{},
	"NetworkEvent": api.NetworkEvent{}, "NetworkEventPage": api.Page[api.NetworkEvent]{},
	"Sandbox": api.Sandbox{}, "SandboxPage": api.Page[api.Sandbox]{}, "SandboxSpec": api.SandboxSpec{}, "SandboxUpdate": api.SandboxUpdate{},
	"Secret": api.Secret{}, "SecretPage": api.Page[api.Secret]{}, "SecretAuth": api.SecretAuth{},
	"SecretCreate": api.SecretCreate{}, "SecretUpdate": api.SecretUpdate{}, "SecretAttachment": api.SecretAttachment{},
	"SecretAuthUpdate": api.SecretAuth{}, "SecretHostAuth": api.SecretHostAuth{}, "SecretScope": api.SecretScope{},
	"SecretSource": api.SecretSource{}, "SecretSourceUpdate": api.SecretSource{},
	"SecretPreset": api.SecretPreset{}, "SecretPresetPage": api.Page[api.SecretPreset]{},
	"SignalRequest": api.SignalRequest{}, "StreamEvent": api.StreamEvent{}, "StreamRequest": api.StreamRequest{},
	"CommandInfo": api.CommandInfo{}, "CommandInfoPage": api.Page[api.CommandInfo]{},
	"DetachRequest": api.DetachRequest{}, "TerminalSize": api.TerminalSize{},
	"Snapshot": api.Snapshot{}, "SnapshotPage": api.Page[api.Snapshot]{}, "SnapshotSpec": api.SnapshotSpec{}, "SnapshotUpdate": api.SnapshotUpdate{},
	"File": api.File{}, "Copy": api.Copy{}, "Preparation": api.Preparation{}, "Token": api.Token{}, "TokenRequest": api.TokenRequest{},
	"Host": api.Host{}, "HostPage": api.Page[api.Host]{}, "Capacity": api.Capacity{},
	"Storage": api.Storage{}, "Recovery": api.Recovery{}, "Bucket": api.Bucket{}, "Collection": api.Collection{},
	"RegistryAuth": api.RegistryAuth{}, "RebuildRequest": api.RebuildRequest{}, "TemplateDefaults": api.TemplateDefaults{},
	"Preview": api.Preview{}, "PreviewPage": api.Page[api.Preview]{}, "PreviewSpec": api.PreviewSpec{},
	"PreviewToken": api.PreviewToken{}, "PreviewTokenPage": api.Page[api.PreviewToken]{},
	"Caller": api.Caller{}, "SSHHostKey": api.SSHHostKey{}, "InlineSecret": api.InlineSecret{},
	"RollbackRequest": api.RollbackRequest{}, "Usage": api.Usage{},
	"Step": api.Step{}, "Template": api.Template{}, "TemplatePage": api.Page[api.Template]{}, "TemplateSpec": api.TemplateSpec{},
	"Team": api.Team{}, "TeamPage": api.Page[api.Team]{}, "TeamSpec": api.TeamSpec{}, "TeamUpdate": api.TeamUpdate{}, "Quota": api.Quota{},
	"Principal": api.Principal{}, "PrincipalPage": api.Page[api.Principal]{}, "PrincipalSpec": api.PrincipalSpec{}, "PrincipalUpdate": api.PrincipalUpdate{},
	"APIKey": api.APIKey{}, "APIKeyPage": api.Page[api.APIKey]{}, "APIKeySpec": api.APIKeySpec{}, "APIKeyUpdate": api.APIKeyUpdate{},
	"OIDCTrust": api.OIDCTrust{}, "OIDCTrustPage": api.Page[api.OIDCTrust]{}, "OIDCTrustSpec": api.OIDCTrustSpec{}, "OIDCTrustUpdate": api.OIDCTrustUpdate{},
	"Grant": api.Grant{}, "GrantPage": api.Page[api.Grant]{}, "GrantSpec": api.GrantSpec{},
	"Session": api.Session{}, "SessionRequest": api.SessionRequest{}, "OIDCSignIn": api.OIDCSignIn{},
	"UsageReport": api.UsageReport{}, "TeamUsage": api.TeamUsage{}, "OwnerUsage": api.OwnerUsage{},
}

// alwaysSet lists the omitempty fields that the appliance demands or fills in.
var alwaysSet = map[string][]string{
	"Sandbox":  {"name", "vcpu", "memory_mib", "disk_mib"},
	"Preview":  {"access"},
	"APIKey":   {"name", "sha256"},
	"Snapshot": {"name", "vcpu", "memory_mib", "disk_mib"},
}

func loadDocument(t *testing.T) *openapi3.T {
	t.Helper()
	doc, err := openapi3.NewLoader().LoadFromData(api.OpenAPI)
	if err != nil {
		t.Fatal(err)
	}
	if err := doc.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestOpenAPIOperations(t *testing.T) {
	for path, item := range loadDocument(t).Paths.Map() {
		for method, op := range item.Operations() {
			route := method + " " + path
			if op.OperationID == "" || op.Summary == "" {
				t.Errorf("%s lacks an operationId or a summary", route)
			}
			if fallback := op.Responses.Default(); fallback == nil || fallback.Ref != "#/components/responses/Error" {
				t.Errorf("%s lacks the default error response", route)
			}
			if op.Responses.Len() != 2 {
				t.Errorf("%s has %d responses, want one success and the default", route, op.Responses.Len())
			}
			public := op.Security != nil && len(*op.Security) == 0
			if want := slices.Contains(publicPaths, path); public != want {
				t.Errorf("%s: needs no key = %t, want %t", route, public, want)
			}
			if takesTeam := item.Parameters.GetByInAndName("header", api.HeaderTeam) != nil; takesTeam == public {
				t.Errorf("%s: takes %s = %t, want %t", route, api.HeaderTeam, takesTeam, !public)
			}
			if !public {
				checkAccessRules(t, route, op)
			}
		}
	}
}

var (
	publicPaths = []string{"/health", "/ready", "/v1/openapi.yaml", "/v1/sessions/oidc"}
	ownedRoute  = regexp.MustCompile(` /v1/(sandboxes|snapshots|secrets)/\{ref\}`)
)

// checkAccessRules demands the rules that the access test in test/e2e holds the appliance to.
func checkAccessRules(t *testing.T, route string, op *openapi3.Operation) {
	t.Helper()
	roles, _ := op.Extensions["x-ingle-roles"].([]any)
	if !slices.Contains(roles, any(string(api.RoleOperator))) {
		t.Errorf("%s lacks x-ingle-roles with the operator in it", route)
	}
	for _, role := range roles {
		if err := api.Role(fmt.Sprint(role)).Check(); err != nil {
			t.Errorf("%s: %v", route, err)
		}
	}
	access := op.Extensions["x-ingle-access"]
	if owned := ownedRoute.MatchString(route); owned && access != "owner" && access != "grant" || !owned && access != nil {
		t.Errorf("%s has x-ingle-access %v; it is owner or grant on a sandbox, snapshot or secret, and absent elsewhere", route, access)
	}
	takesTokens, ok := op.Extensions["x-ingle-token"].(bool)
	if !ok {
		t.Errorf("%s lacks x-ingle-token", route)
	}
	if takesTokens && access == "owner" {
		t.Errorf("%s is closed to a grantee, who could make a token for it", route)
	}
}

func TestOpenAPISchemasMatchTypes(t *testing.T) {
	schemas := loadDocument(t).Components.Schemas
	for name, schema := range schemas {
		if _, ok := wireTypes[name]; !ok && len(schema.Value.Properties) > 0 {
			t.Errorf("schema %s has no Go type", name)
		}
	}
	for name, value := range wireTypes {
		t.Run(name, func(t *testing.T) {
			if schemas[name] == nil {
				t.Fatal("the document has no such schema")
			}
			checkObject(t, schemas[name].Value, reflect.TypeOf(value), alwaysSet[name])
		})
	}
}

func checkObject(t *testing.T, schema *openapi3.Schema, typ reflect.Type, alwaysSet []string) {
	if open := schema.AdditionalProperties.Has; open == nil || *open {
		t.Error("additionalProperties is not false")
	}
	var names []string
	required := slices.Clone(alwaysSet)
	for _, field := range jsonFields(typ) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
		if options == "" {
			required = append(required, name)
		}
		if property := schema.Properties[name]; property != nil {
			if got, want := schemaShape(property), typeShape(field.Type); got != want {
				t.Errorf("%s is %s in the document and %s in Go", name, got, want)
			}
		}
	}
	sameSet(t, "properties", slices.Collect(maps.Keys(schema.Properties)), names)
	sameSet(t, "required", schema.Required, required)
}

// jsonFields flattens embedded structs, as encoding/json does.
func jsonFields(typ reflect.Type) []reflect.StructField {
	var fields []reflect.StructField
	for field := range typ.Fields() {
		if field.Anonymous {
			fields = append(fields, jsonFields(field.Type)...)
		} else {
			fields = append(fields, field)
		}
	}
	return fields
}

// schemaShape and typeShape describe a JSON value in the same notation.
func schemaShape(ref *openapi3.SchemaRef) string {
	switch s := ref.Value; {
	case len(s.Properties) > 0:
		return fmt.Sprintf("%T", wireTypes[strings.TrimPrefix(ref.Ref, "#/components/schemas/")])
	case s.Type.Is("array"):
		return "list of " + schemaShape(s.Items)
	case s.Type.Is("object"):
		return "map of " + schemaShape(s.AdditionalProperties.Schema)
	case s.Format != "" && s.Format != "password":
		return s.Format
	default:
		return strings.Join(s.Type.Slice(), ",")
	}
}

func typeShape(typ reflect.Type) string {
	switch typ {
	case reflect.TypeFor[time.Time]():
		return "date-time"
	case reflect.TypeFor[[]byte]():
		return "byte"
	}
	switch typ.Kind() {
	case reflect.Pointer:
		return typeShape(typ.Elem())
	case reflect.Struct:
		return typ.String()
	case reflect.Slice:
		return "list of " + typeShape(typ.Elem())
	case reflect.Map:
		return "map of " + typeShape(typ.Elem())
	case reflect.Int:
		return "integer"
	case reflect.Float64:
		return "double"
	case reflect.Bool:
		return "boolean"
	default:
		return typ.Kind().String()
	}
}

func TestOpenAPIEnumsMatchConstants(t *testing.T) {
	schemas := loadDocument(t).Components.Schemas
	for _, tc := range []struct{ schema, property, file, prefix string }{
		{"AuditEvent", "kind", "audit.go", "Audit"},
		{"AuditEvent", "source", "audit.go", "Source"},
		{"Caller", "role", "key.go", "Role"},
		{"Principal", "kind", "principal.go", "Kind"},
		{"Error", "code", "error.go", "Code"},
		{"Sandbox", "state", "sandbox.go", "Sandbox"},
		{"Host", "state", "host.go", "Host"},
		{"Template", "state", "template.go", "Build"},
		{"ExecRequest", "encoding", "exec.go", "Encoding"},
		{"StreamEvent", "type", "exec.go", "Event"},
		{"FileInfo", "type", "file.go", "File"},
		{"Preparation", "state", "workspace.go", "Preparation"},
		{"Preparation", "step", "workspace.go", "Step"},
		{"SecretAuth", "type", "secret.go", "Auth"},
		{"NetworkEvent", "kind", "network.go", "Network"},
		{"NetworkEvent", "verdict", "egress.go", "Verdict"},
		{"NetworkEvent", "cause", "egress.go", "Cause"},
		{"NetworkEvent", "rule_from", "egress.go", "RuleFrom"},
		{"SecretAuthUpdate", "type", "secret.go", "Auth"},
		{"SecretScope", "access", "secret.go", "Access"},
		{"SecretSource", "type", "secret.go", "Source"},
		{"SecretSourceUpdate", "type", "secret.go", "Source"},
	} {
		var enum []string
		for _, value := range schemas[tc.schema].Value.Properties[tc.property].Value.Enum {
			if value != "" { // which unsets, in an update
				enum = append(enum, fmt.Sprint(value))
			}
		}
		sameSet(t, tc.schema+"."+tc.property, enum, stringConstants(t, tc.file, tc.prefix))
	}
}

// stringConstants reads the source, since reflection cannot list constants.
func stringConstants(t *testing.T, file, prefix string) []string {
	t.Helper()
	parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	var values []string
	for node := range ast.Preorder(parsed) {
		spec, ok := node.(*ast.ValueSpec)
		if !ok || len(spec.Values) != 1 || !strings.HasPrefix(spec.Names[0].Name, prefix) {
			continue
		}
		if literal, ok := spec.Values[0].(*ast.BasicLit); ok && literal.Kind == token.STRING {
			value, err := strconv.Unquote(literal.Value)
			if err != nil {
				t.Fatal(err)
			}
			values = append(values, value)
		}
	}
	return values
}

func TestOpenAPILimitsMatchConstants(t *testing.T) {
	components := loadDocument(t).Components
	schema := func(name string) *openapi3.Schema { return components.Schemas[name].Value }
	parameter := func(name string) *openapi3.Schema { return components.Parameters[name].Value.Schema.Value }
	for name, pair := range map[string][2]int{
		"name":             {int(*schema("Name").MaxLength), api.MaxNameLength},
		"idempotency key":  {int(*parameter("IdempotencyKey").MaxLength), api.MaxIdempotencyKeyLength},
		"wait":             {int(*parameter("Wait").Max), api.MaxWaitSeconds},
		"page":             {int(*parameter("Limit").Max), api.MaxPageSize},
		"default page":     {int(parameter("Limit").Default.(float64)), api.DefaultPageSize},
		"least vcpu":       {int(*schema("VCPU").Min), api.MinVCPU},
		"most vcpu":        {int(*schema("VCPU").Max), api.MaxVCPU},
		"least memory":     {int(*schema("MemoryMiB").Min), api.MinMemoryMiB},
		"most memory":      {int(*schema("MemoryMiB").Max), api.MaxMemoryMiB},
		"least disk":       {int(*schema("DiskMiB").Min), api.MinDiskMiB},
		"most disk":        {int(*schema("DiskMiB").Max), api.MaxDiskMiB},
		"variables":        {int(*schema("Env").MaxProps), api.MaxEnvVars},
		"metadata keys":    {int(*schema("Metadata").MaxProps), api.MaxMetadataKeys},
		"metadata value":   {int(*schema("Metadata").AdditionalProperties.Schema.Value.MaxLength), api.MaxMetadataValueBytes},
		"host labels":      {int(*schema("HostLabels").MaxProps), api.MaxHostLabels},
		"command":          {int(*schema("ShellCommand").MaxLength), api.MaxCommandBytes},
		"argument":         {int(*schema("Args").Items.Value.MaxLength), api.MaxCommandBytes},
		"timeout":          {int(*schema("TimeoutSeconds").Max), api.MaxTimeoutSeconds},
		"run time":         {int(*schema("MaxRunSeconds").Max), api.MaxTimeoutSeconds},
		"checkpoints":      {int(*schema("CheckpointKeep").Max), api.MaxCheckpointKeep},
		"disk rate":        {int(*schema("DiskMiBPerSecond").Max), api.MaxMiBPerSecond},
		"network rate":     {int(*schema("NetworkMiBPerSecond").Max), api.MaxMiBPerSecond},
		"connections":      {int(*schema("MaxConnections").Max), api.MaxConnections},
		"request rate":     {int(*schema("MaxRequestsPerSecond").Max), api.MaxRequestsPerSecond},
		"bound secrets":    {int(*schema("SecretRefs").MaxProps), api.MaxBoundSecrets},
		"bound policies":   {int(*schema("PolicyRefs").MaxItems), api.MaxBoundPolicies},
		"rules":            {int(*schema("EgressRuleList").MaxItems), api.MaxRules},
		"secret hosts":     {int(*schema("SecretHosts").MaxItems), api.MaxSecretHosts},
		"secret value":     {int(*schema("SecretValue").MaxLength), api.MaxSecretBytes},
		"files":            {int(*schema("Files").MaxProps), api.MaxFiles},
		"triggers":         {int(*schema("Triggers").MaxProps), api.MaxTriggers},
		"token life":       {int(*schema("TokenRequest").Properties["expires_in_seconds"].Value.Max), api.MaxTokenSeconds},
		"session life":     {int(*schema("SessionSeconds").Max), api.MaxSessionSeconds},
		"principal name":   {int(*schema("PrincipalName").MaxLength), api.MaxPrincipalNameLength},
		"steps":            {int(*schema("Steps").MaxItems), api.MaxSteps},
		"persistent paths": {int(*schema("PersistentPaths").MaxItems), api.MaxPersistentPaths},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%s: the document says %d and Go says %d", name, pair[0], pair[1])
		}
	}
}

func sameSet(t *testing.T, what string, document, code []string) {
	t.Helper()
	document, code = slices.Sorted(slices.Values(document)), slices.Sorted(slices.Values(code))
	if !slices.Equal(document, code) {
		t.Errorf("%s: the document has %v and Go has %v", what, document, code)
	}
}
