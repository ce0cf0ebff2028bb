package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	_ "embed"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/sparse"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

//go:embed testdata/workspace.tf
var workspaceConfig []byte

// filesWith returns the files at or below paths that hold text, as it is or in
// base64. It looks inside saved plans, which are zip files.
func filesWith(t *testing.T, text string, paths ...string) (found []string) {
	t.Helper()
	needles := [][]byte{[]byte(text)}
	for skip := range 3 {
		whole := text[skip:]
		needles = append(needles, []byte(base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3]))))
	}
	search := func(name string, content []byte) {
		for _, needle := range needles {
			if bytes.Contains(content, needle) {
				found = append(found, name)
				return
			}
		}
	}
	for _, root := range paths {
		check(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			if filepath.Ext(path) == ".tfplan" {
				plan := must(zip.OpenReader(path))(t)
				defer plan.Close()
				for _, member := range plan.File {
					search(path+":"+member.Name, must(io.ReadAll(must(member.Open())(t)))(t))
				}
			}
			f := must(os.Open(path))(t)
			defer f.Close()
			return sparse.Extents(f, func(offset, length int64) error {
				content := make([]byte, length)
				_, err := f.ReadAt(content, offset)
				search(path, content)
				return err
			})
		}))
	}
	return found
}

func TestAWorkspaceFromTerraformNeverHoldsItsSecret(t *testing.T) {
	a, ctx, dir := harness.Shared(t), t.Context(), t.TempDir()
	canary := "ghp_" + rand.Text()
	// An upstream that echoes the token is the hardest case.
	github := harness.Serve(t, harness.GitHub, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		fmt.Fprint(w, r.Header.Get("Authorization"))
	})
	check(t, os.WriteFile(filepath.Join(dir, "main.tf"), workspaceConfig, 0o644))
	terraform := func(args ...string) {
		t.Helper()
		cmd := a.TerraformCommand(t, dir, args...)
		cmd.Env = append(cmd.Env, "TF_VAR_github_token="+canary, "TF_LOG=trace", "TF_LOG_PATH="+filepath.Join(dir, "trace.log"), "TF_INPUT=0")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("terraform %v: %v\n%s", args, err, out)
		}
		check(t, os.WriteFile(filepath.Join(dir, args[0]+rand.Text()+".out"), out, 0o644))
	}

	terraform("plan", "-out", "first.tfplan")
	terraform("apply", "first.tfplan")
	sb := must(a.Client.GetSandbox(ctx, "refactor-agent"))(t)
	removeAtEnd(t, a.Client.DeleteSandbox, sb.ID)
	standIn := a.Sh(t, sb.ID, "echo $GITHUB_TOKEN")
	equal(t, "the workspace", a.Sh(t, sb.ID, `python3 -c 'import os; print(os.environ["TEAM"], os.getcwd())'; git rev-parse --git-dir
		curl -sS -H "Authorization: Bearer $GITHUB_TOKEN" -D /run/headers https://api.github.com/repos/acme/app | tee /run/body; echo
		curl -s -o /dev/null -w '%{http_code}' -X DELETE https://api.github.com/repos/acme/app`),
		"payments /workspace\n.git\nBearer "+standIn+"\n403")
	if seen := github.Requests(); len(seen) != 1 || seen[0].Header.Get("Authorization") != "Bearer "+canary {
		t.Fatalf("the upstream got %v", seen)
	}
	footprint := harness.FootprintOf(t, sb.ID)

	a.PutAway(t, sb.ID)
	terraform("plan", "-detailed-exitcode", "-out", "second.tfplan")
	equal(t, "state after a plan", stateOf(t, a, sb.ID), api.SandboxPaused)

	home := homeOf(a, sb.ID)
	memory := filepath.Join(home, "saved", "memory")
	// These show that the search can find what is there.
	if len(filesWith(t, standIn, memory)) == 0 || len(filesWith(t, "refactor-agent", filepath.Join(dir, "second.tfplan"))) == 0 {
		t.Error("the search misses the stand-in in the guest's memory, or the name in the plan")
	}
	places := append(must(filepath.Glob(filepath.Join(a.DataDir, "ingle.db*")))(t), dir, a.LogFile, filepath.Dir(memory), filepath.Join(home, "disk.img"))
	places = append(places, must(filepath.Glob(filepath.Join(a.DataDir, "templates", "builds", "*.log")))(t)...)
	if found := filesWith(t, canary, places...); len(found) > 0 {
		t.Errorf("the secret is in %q", found)
	}

	terraform("destroy", "-auto-approve")
	assertGone(t, a, footprint)
	refused(t, errOf(a.Client.GetSecret(ctx, "github")), api.CodeNotFound, "")
}
