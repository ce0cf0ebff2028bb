package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

const presetsOwn = "(the preset's)"

func secretTable(secrets ...api.Secret) table {
	t := table{{"NAME", "PRESET", "HOSTS", "SENT AS", "SCOPED", "REVISION", "OWNER", "AGE"}}
	for _, s := range secrets {
		form, scoped := cmp.Or(formatAuth(s.Auth), presetsOwn), "no"
		if len(s.PerHost) > 0 {
			form = "(by host)"
		}
		if len(formatScope(s.Scope)) > 0 {
			scoped = "yes"
		}
		t.row(s.Name, s.Preset, cmp.Or(formatHosts(s.Hosts), presetsOwn), form, scoped, formatCount(s.Revision), s.OwnerName, formatAge(time.Since(s.CreatedAt)))
	}
	return t
}

func secretDetails(s api.Secret) table {
	var perHost []string
	for _, form := range s.PerHost {
		perHost = append(perHost, strings.Join(form.Hosts, ",")+" as "+formatAuth(&form.SecretAuth))
	}
	var t table
	t.field("Name", s.Name)
	t.field("ID", s.ID)
	t.field("Owner", s.OwnerName)
	t.field("Preset", s.Preset)
	t.field("Hosts", s.Hosts...)
	t.field("Sent as", formatAuth(s.Auth))
	t.field("Per host", perHost...)
	t.field("Scope", formatScope(s.Scope)...)
	t.field("Revision", formatCount(s.Revision))
	t.field("Created", formatTime(s.CreatedAt))
	t.field("Updated", formatTime(s.UpdatedAt))
	return t
}

func formatAuth(auth *api.SecretAuth) string {
	if auth == nil {
		return ""
	}
	switch auth.Type {
	case api.AuthBearer:
		return "Authorization: Bearer VALUE"
	case api.AuthAPIKey:
		return auth.Header + ": " + auth.Prefix + "VALUE"
	case api.AuthBasic:
		return "Authorization: Basic " + cmp.Or(auth.Username, "USER") + ":VALUE"
	case api.AuthCustom:
		var headers []string
		for _, name := range slices.Sorted(maps.Keys(auth.Headers)) {
			headers = append(headers, name+": "+auth.Headers[name])
		}
		return strings.Join(headers, "; ")
	}
	return auth.Type
}

func formatScope(scope *api.SecretScope) (lines []string) {
	if scope == nil {
		return nil
	}
	add := func(name string, values ...string) {
		if text := strings.Join(values, ", "); text != "" {
			lines = append(lines, name+" "+text)
		}
	}
	add("methods", scope.Methods...)
	add("path prefixes", scope.PathPrefixes...)
	add("repositories", scope.Repositories...)
	add("access", scope.Access)
	add("regions", scope.Regions...)
	add("services", scope.Services...)
	return lines
}

func presetTable(presets ...api.SecretPreset) table {
	t := table{{"NAME", "SERVICE", "VARIABLE", "HOSTS"}}
	for _, p := range presets {
		t.row(p.Name, p.Title, p.Variable, strings.Join(p.Hosts, ","))
	}
	return t
}
