package provider_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

func TestSecretValidation(t *testing.T) {
	hosts, bearer := []string{"a.test"}, attrs{"type": "bearer"}
	form := func(auth attrs) attrs { return attrs{"hosts": hosts, "auth": auth} }
	scoped := func(auth, scope attrs) attrs { return attrs{"hosts": hosts, "auth": auth, "scope": scope} }
	perHost := func(typ string) []attrs { return []attrs{{"hosts": hosts, "type": typ}} }
	regions := attrs{"regions": []string{"eu-west-1"}}

	d := newDriver(t)
	for i, c := range []struct {
		config attrs
		says   string
	}{
		{attrs{"preset": "github"}, ""},
		{attrs{"preset": "github", "hosts": hosts, "per_host": []attrs{}, "scope": attrs{"access": "read"}}, ""},
		{attrs{"preset": unknown, "auth": bearer, "scope": attrs{"access": "read"}}, ""},
		{attrs{"preset": "github", "auth": bearer}, "auth does not go with preset"},
		{attrs{"preset": "github", "per_host": perHost("bearer")}, "per_host does not go with preset"},
		{attrs{"preset": "github", "hosts": []string{}}, "at least 1"},
		{attrs{"auth": bearer}, "hosts is required without a preset"},
		{attrs{"hosts": hosts, "per_host": []attrs{}}, "auth is required without a preset"},
		{attrs{"hosts": hosts, "per_host": perHost("basic")}, ""},
		{attrs{"hosts": hosts, "per_host": perHost("api-key")}, "per_host[0].header is required"},

		{form(attrs{"type": unknown, "header": "X"}), ""},
		{form(attrs{"type": "api-key", "header": unknown}), ""},
		{form(attrs{"type": "bearer", "username": unknown, "headers": attrs{}}), ""},
		{form(attrs{"type": "api-key"}), "auth.header is required"},
		{form(attrs{"type": "custom", "headers": attrs{}}), "auth.headers is required"},
		{form(attrs{"type": "bearer", "prefix": "x"}), "auth.prefix does not apply"},
		{form(attrs{"type": "aws-sigv4", "username": "u"}), "auth.username does not apply"},
		{form(attrs{"type": "basic", "headers": attrs{"X": "{{ value }}"}}), "auth.headers does not apply"},

		{scoped(attrs{"type": "aws-sigv4"}, regions), ""},
		{scoped(attrs{"type": unknown}, regions), ""},
		{attrs{"hosts": hosts, "per_host": perHost("aws-sigv4"), "scope": regions}, ""},
		{scoped(bearer, regions), "scope.regions applies only"},
		{scoped(bearer, attrs{"repositories": []string{"a/b"}}), `scope.repositories needs preset = "github"`},
		{attrs{"preset": "github", "scope": attrs{"repositories": []string{}}}, "at least 1"},
		{attrs{"preset": "github", "source": attrs{"type": "vault"}}, "must be one of"},

		{attrs{"preset": "github", "value_wo": unknown}, ""},
		{attrs{"preset": "github", "value_wo": "canary\r\n"}, `AttributeName("value_wo"): Invalid Attribute Value: value_wo ends with a newline`},
		{attrs{"preset": "github", "value_wo": "canary\r"}, "ends with a carriage return"},
	} {
		t.Run(fmt.Sprint(i, " ", c.says), func(t *testing.T) {
			config := attrs{"name": "s", "value_wo": "canary"}
			maps.Copy(config, c.config)
			o := d.validate("ingle_secret", config)
			if o.t = t; c.says == "" {
				o.says()
			} else if d := o.says(c.says).diags[0]; strings.Contains(d.Summary+d.Detail, "canary") {
				t.Error("the diagnostic shows the value")
			}
		})
	}
}
