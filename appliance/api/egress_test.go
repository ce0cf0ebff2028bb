package api_test

import (
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"golang.org/x/text/unicode/norm"

	"github.com/ingle-sh/ingle/appliance/api"
)

// FuzzRuleAsHCL checks that Terraform reads a rule's text back as that text.
func FuzzRuleAsHCL(f *testing.F) {
	for _, seed := range []string{"/a", `/${file("x")}`, "%{ if }", "$${a}", "\"\\\n\x1b\u202e"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, path string) {
		if !utf8.ValidString(path) {
			return
		}
		text := api.EgressRule{Host: "a.test", Ports: []int{1, 2}, PathPrefixes: []string{path}}.String()
		expr, diags := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
		value, more := expr.Value(nil)
		if diags = append(diags, more...); diags.HasErrors() {
			t.Fatalf("%s: %v", text, diags)
		}
		if got := value.GetAttr("path_prefixes").AsValueSlice()[0].AsString(); got != norm.NFC.String(path) {
			t.Errorf("%s gives %q", text, got)
		}
	})
}
