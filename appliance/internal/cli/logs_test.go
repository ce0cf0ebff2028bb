package cli

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestLogsKeepsGuestTextInItsPlace(t *testing.T) {
	const forged = "\n2030-01-01T00:00:00Z  host   call       DELETE /\r\x1b[2J\u202e"
	serve(t, map[string]http.HandlerFunc{"GET /v1/audit/stream": answer(
		api.AuditEvent{Kind: api.AuditOutput, Source: api.SourceGuest, CommandID: forged, Stream: "stdout", Text: "hello" + forged},
		api.AuditEvent{Kind: api.AuditFile, Source: api.SourceGuest, Action: api.ActionWrite, Path: forged, Target: forged, Text: forged},
	)})
	for _, flag := range []string{"--json", "--kind=output,file"} {
		got := ingle(t.Context(), nil, "logs", flag)
		if got.code != 0 || !strings.Contains(got.stdout, "hello") || strings.ContainsAny(got.stdout, "\x1b\r\u202e") {
			t.Errorf("%s: %+v", flag, got)
		}
		for line := range strings.Lines(got.stdout) {
			if !strings.Contains(line, `"source":"guest"`) && strings.Fields(line)[1] != "guest" {
				t.Errorf("%s: a line is not marked as the guest's: %q", flag, line)
			}
		}
	}
}

func TestLogsFollowsOnFromItsLastEntry(t *testing.T) {
	var asked []string
	serve(t, map[string]http.HandlerFunc{
		"GET /v1/audit": answer(api.Page[api.AuditEvent]{Items: []api.AuditEvent{{ID: 9}, {ID: 7}}, NextCursor: "7"}),
		"GET /v1/audit/stream": func(w http.ResponseWriter, r *http.Request) {
			if asked = append(asked, r.FormValue("sandbox")+" "+r.FormValue("after")); len(asked) == 1 {
				answer(api.AuditEvent{ID: 9, SandboxID: someID})(w, r)
				return
			}
			w.WriteHeader(http.StatusUnauthorized)
			answer(api.ErrorBody{Error: &api.Error{Code: api.CodeUnauthorized, Message: "the token has expired"}})(w, r)
		},
	})
	got := ingle(t.Context(), nil, "logs", "box", "-f", "--tail", "2")
	if strings.Join(asked, ", ") != "box 6, "+someID+" 9" || got.code != exitFailed || !strings.Contains(got.stderr, "expired") {
		t.Errorf("it asked for %q, and ended with %+v", asked, got)
	}
	for _, flag := range []string{"--kind=calls", "--since=yesterday", "--until=-1h", "--tail=0", ""} {
		if got := ingle(t.Context(), nil, "logs", flag); got.code != exitUsage {
			t.Errorf("%q: %+v", flag, got)
		}
	}
}
