package fleet

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// The template's archive goes through host a, its build through b, and the sandbox runs on c.
func TestAnyHostAnswersForAnothersSandbox(t *testing.T) {
	f, ctx := open(t), t.Context()
	harness.Serve(t, harness.Service, func(http.ResponseWriter, *http.Request) {})
	policy := must(f.A.Client.CreateEgressPolicy(ctx, api.EgressPolicySpec{Name: "changing", Allow: toUpstream.Allow}))(t)
	sb := f.create(t, f.C, api.SandboxSpec{EgressPolicies: []string{policy.ID}})
	f.A.Sh(t, sb.ID, `httpd -p 127.0.0.1:80; nc -ll -p 7 -e cat & until netstat -ltn | grep -q ':7 '; do sleep 0.1; done`)
	preview := must(f.A.Client.PutPreview(ctx, sb.ID, 80, api.PreviewSpec{Access: api.PreviewPublic}))(t)
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(must(f.A.Client.SSHHostKey(ctx))(t).PublicKey))
	check(t, err)

	for _, h := range f.Hosts {
		text, through := "by "+h.Name, " through "+h.Name
		must(h.Client.WriteFile(ctx, sb.ID, f.C.Sh(t, sb.ID, "pwd")+"/index.html", "644", strings.NewReader(text)))(t)
		equal(t, "a stream"+through, h.Sh(t, sb.Name, "cat index.html"), text)
		file := must(h.Client.ReadFile(ctx, sb.ID, "/etc/group"))(t)
		contains(t, "a file"+through, string(must(io.ReadAll(file))(t)), "nogroup")
		check(t, file.Close())
		status, page := h.Visit(t, preview.URL)
		equal(t, "a preview"+through, fmt.Sprint(status, " ", page), "200 "+text)

		echo := must(h.Client.Dial(ctx, sb.ID, 7))(t)
		must(io.WriteString(echo, text))(t)
		check(t, echo.CloseWrite())
		equal(t, "a tunnel"+through, string(must(io.ReadAll(echo))(t)), text)
		check(t, echo.Close())

		conn, channels, requests, err := ssh.NewClientConn(must(h.Client.DialSSH(ctx, sb.ID))(t), "", &ssh.ClientConfig{User: "root", HostKeyCallback: ssh.FixedHostKey(hostKey)})
		check(t, err)
		equal(t, "SSH"+through, string(must(must(ssh.NewClient(conn, channels, requests).NewSession())(t).Output("hostname"))(t)), sb.Name+"\n")
		_ = conn.Close() // the guest's end may go first
	}

	for i, want := range []string{"denied", "allowed", "denied", "allowed"} {
		var deny []api.EgressRule
		if want == "denied" {
			deny = toUpstream.Allow
		}
		must(f.Hosts[i/2].Client.UpdateEgressPolicy(ctx, policy.ID, api.EgressPolicyUpdate{Deny: new(append([]api.EgressRule{}, deny...))}))(t)
		equal(t, "a request right after a policy's change", f.C.Sh(t, sb.ID, "wget -qO- http://"+harness.Service+" && echo allowed || echo denied"), want)
	}
}

func TestACreateThroughAnotherHostTakesAWarmGuest(t *testing.T) {
	f, ctx := open(t), t.Context()
	spec := must(f.A.Client.GetTemplate(ctx, f.A.Tiny(t)))(t).TemplateSpec
	setPool := func(count int) {
		spec.WarmPool = count
		must(f.C.Client.UpdateTemplate(ctx, spec.Name, spec))(t)
		eventually(t, "the host has its pool", func() bool { return must(f.C.Client.GetTemplate(ctx, spec.Name))(t).WarmReady == count })
	}
	setPool(1)
	defer setPool(0)
	waiting, _ := harness.VMs(t, f.C.DataDir)
	sb := f.create(t, f.C, api.SandboxSpec{})
	equal(t, "the sandbox's ID", fmt.Sprint([]string{sb.ID}), fmt.Sprint(waiting))
	equal(t, "its name", f.B.Sh(t, sb.ID, "hostname"), sb.Name)
}

func TestPlacementGoesByLabelsAndCapacity(t *testing.T) {
	f, ctx := open(t), t.Context()
	create := func(labels map[string]string) (*api.Sandbox, error) {
		return f.C.Client.CreateSandbox(ctx, api.SandboxSpec{Template: f.A.Tiny(t), HostLabels: labels})
	}
	if _, err := create(map[string]string{"name": "c", "size": "large"}); err == nil || !strings.Contains(err.Error(), "label") {
		t.Errorf("labels that no one host has: got %v", err)
	}
	f.create(t, f.C, api.SandboxSpec{})
	refused(t, "a second sandbox for a host with room for one", errOf(create(on(f.C))), api.CodeNoCapacity)
	for _, labels := range []map[string]string{nil, {"size": "large"}} {
		if sb := must(create(labels))(t); sb.HostName == f.C.Name {
			t.Errorf("a sandbox with the labels %v is on the small host, which is full", labels)
		}
	}
	equal(t, "sandboxes on host c", len(must(f.B.Client.ListSandboxes(ctx, api.SandboxFilter{Host: f.C.Name}))(t)), 1)
}

func TestATeamsQuotaHoldsAcrossHosts(t *testing.T) {
	f, ctx := open(t), t.Context()
	template, team := f.A.Tiny(t), must(f.A.Client.ListTeams(ctx))(t)[0].ID
	must(f.A.Client.UpdateTeam(ctx, team, api.TeamUpdate{Quota: &api.Quota{RunningSandboxes: 1}}))(t)
	t.Cleanup(func() {
		must(f.A.Client.UpdateTeam(context.Background(), team, api.TeamUpdate{Quota: &api.Quota{}}))(t)
	})
	// once has every host try at the same time, and returns the one that succeeded.
	once := func(what string, hosts []*harness.Host, try func(*harness.Host) error) *harness.Host {
		errs := make([]error, len(hosts))
		var trying sync.WaitGroup
		for i, h := range hosts {
			trying.Go(func() { errs[i] = try(h) })
		}
		trying.Wait()
		var winners []*harness.Host
		for i, err := range errs {
			if err == nil {
				winners = append(winners, hosts[i])
			} else {
				refused(t, what, err, api.CodeQuotaExceeded)
			}
		}
		if len(winners) != 1 {
			t.Fatalf("%s succeeded on %d hosts", what, len(winners))
		}
		return winners[0]
	}
	first := once("a create", f.Hosts, func(h *harness.Host) error {
		return errOf(h.Client.CreateSandbox(ctx, api.SandboxSpec{Name: "on-" + h.Name, Template: template, HostLabels: on(h)}))
	})
	must(first.Client.WaitSandbox(ctx, "on-"+first.Name, nil))(t)
	must(first.Client.PauseSandbox(ctx, "on-"+first.Name))(t)
	second := f.other(first)
	must(first.Client.PauseSandbox(ctx, f.create(t, second, api.SandboxSpec{Name: "on-" + second.Name}).ID))(t)
	once("a resume", []*harness.Host{first, second}, func(h *harness.Host) error { return errOf(h.Client.ResumeSandbox(ctx, "on-"+h.Name)) })
}
