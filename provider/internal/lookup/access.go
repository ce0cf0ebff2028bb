package lookup

import (
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/client"
)

func secret() datasource.DataSource {
	return one("ingle_secret", "secret", "One secret, all but its value, which the appliance never returns.", secretResults(), (*client.Client).GetSecret)
}

func secretResults() attributes {
	form := attributes{
		"type":     text("`bearer`, `api-key`, `basic`, `custom` or `aws-sigv4`."),
		"header":   text("The header of `api-key`."),
		"prefix":   text("The text before the value, for `api-key`."),
		"username": text("The user of `basic`."),
		"headers":  textMap("The headers of `custom`."),
	}
	return merged(named(), ownership(), attributes{
		"preset":   text("The well-known service that gives its hosts and forms."),
		"hosts":    texts("The only places the value is sent. Empty means the preset's."),
		"auth":     object("Where in a request the value goes.", form),
		"per_host": objects("Where it goes on some of the hosts.", merged(form, attributes{"hosts": texts("The hosts that take this form.")})),
		"scope": object("The requests that may use it. A part that is empty allows any.", attributes{
			"methods":       texts("HTTP methods."),
			"path_prefixes": texts("Paths, matched by whole segments."),
			"repositories":  texts("GitHub repositories."),
			"access":        text("`read` or `write`, on GitHub."),
			"regions":       texts("AWS regions."),
			"services":      texts("AWS services."),
		}),
		"revision": whole("Starts at 1 and rises each time the value changes."),
	})
}

func egressPolicy() datasource.DataSource {
	return one("ingle_egress_policy", "egress policy", "One egress policy, with its rules.", merged(named(), rules()), (*client.Client).GetEgressPolicy)
}

func rules() attributes {
	rule := attributes{
		"host":          text("A host name or pattern."),
		"cidr":          text("A network or one address."),
		"url":           text("A host, a port and a path prefix at once."),
		"ports":         listOf(types.Int64Type, "TCP ports. Empty means the default."),
		"any_port":      flag("Whether it matches every TCP port."),
		"methods":       texts("HTTP methods. Empty means any."),
		"path_prefixes": texts("Paths. Empty means any."),
	}
	return attributes{"allow": objects("What may be reached.", rule), "deny": objects("What may not be reached, whichever rule allows it.", rule)}
}
