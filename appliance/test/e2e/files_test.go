package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestFiles(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	id := a.Sandbox(t, api.SandboxSpec{}).ID
	const dir = "/workspace/a dir/ü&?#%"

	t.Run("any bytes go up and come down", func(t *testing.T) {
		content := make([]byte, 12<<20)
		rand.Read(content)
		info := must(a.Client.WriteFile(ctx, id, "/workspace/big", "0750", bytes.NewReader(content)))(t)
		if info.Size != int64(len(content)) || info.Mode != "0750" || info.Type != api.FileRegular {
			t.Errorf("got %+v", info)
		}
		equal(t, "the content is the same", readFile(t, a, id, "/workspace/big") == string(content), true)
		for offset, want := range map[int64]string{int64(len(content)) - 5: string(content[len(content)-5:]), 1 << 30: ""} {
			end := must(a.Client.ReadFileFrom(ctx, id, "/workspace/big", offset))(t)
			equal(t, "its end", string(must(io.ReadAll(end))(t)), want)
			check(t, end.Close())
		}
		writeFile(t, a, id, "/workspace/big", "")
		equal(t, "an overwritten file", a.Sh(t, id, "stat -c '%a %s' /workspace/big"), "750 0")
		contains(t, "a file with no size", readFile(t, a, id, "/proc/version"), "Linux version 6.12.")
	})
	t.Run("a broken upload changes nothing", func(t *testing.T) {
		writeFile(t, a, id, "/workspace/safe/file", "old")
		broken := io.MultiReader(bytes.NewReader(make([]byte, 1<<20)), iotest.ErrReader(errors.New("the source broke")))
		if _, err := a.Client.WriteFile(ctx, id, "/workspace/safe/file", "", broken); err == nil {
			t.Fatal("the upload succeeded")
		}
		harness.Eventually(t, "only the file is left", func() bool { return a.Sh(t, id, "ls -A /workspace/safe 2>&1; true") == "file" })
		equal(t, "the content", readFile(t, a, id, "/workspace/safe/file"), "old")
	})
	t.Run("list and zip", func(t *testing.T) {
		writeFile(t, a, id, dir+"/sub/b\n.txt", "bee")
		must(a.Client.WriteFile(ctx, id, dir+"/run", "755", strings.NewReader("#!/bin/sh")))(t)
		check(t, a.Client.MakeDirectory(ctx, id, dir+"/empty", "0700"))
		check(t, a.Client.MakeSymlink(ctx, id, dir+"/link", "/etc"))
		a.Sh(t, id, "mkfifo '"+dir+"/pipe'")

		var listed []string
		for _, entry := range must(a.Client.ListDirectory(ctx, id, dir))(t) {
			listed = append(listed, entry.Name+" "+entry.Type+" "+entry.Mode+entry.Target)
		}
		equal(t, "the list", strings.Join(listed, ", "), "empty directory 0700, link symlink 0777/etc, pipe other 0644, run file 0755, sub directory 0755")

		body := must(a.Client.ZipDirectory(ctx, id, dir))(t)
		defer body.Close()
		archive := must(io.ReadAll(body))(t)
		var zipped []string
		for _, f := range must(zip.NewReader(bytes.NewReader(archive), int64(len(archive))))(t).File {
			zipped = append(zipped, fmt.Sprintf("%s %v %s", f.Name, f.Mode(), must(io.ReadAll(must(f.Open())(t)))(t)))
		}
		equal(t, "the zip", strings.Join(zipped, ", "),
			"empty/ drwx------ , link Lrwxrwxrwx /etc, run -rwxr-xr-x #!/bin/sh, sub/ drwxr-xr-x , sub/b\n.txt -rw-r--r-- bee")
	})
	t.Run("pages follow names that are not text", func(t *testing.T) {
		a.Sh(t, id, `mkdir /tmp/odd; cd /tmp/odd; touch "$(printf '\200')" "$(printf '\201')" a`)
		count := 0
		for cursor := ""; count == 0 || cursor != ""; {
			page := decode[api.Page[api.FileInfo]](t, request(t, a, "GET", "/v1/sandboxes/"+id+"/directories?path=/tmp/odd&limit=1&cursor="+cursor, ""))
			count, cursor = count+len(page.Items), page.NextCursor
		}
		equal(t, "entries", count, 3)
	})
	t.Run("mistakes are named", func(t *testing.T) {
		refused(t, errOf(a.Client.ReadFile(ctx, id, "/absent")), api.CodeFileNotFound, "path")
		refused(t, errOf(a.Client.ZipDirectory(ctx, id, "/absent")), api.CodeFileNotFound, "path")
		refused(t, a.Client.DeleteTree(ctx, id, "/absent"), api.CodeFileNotFound, "path")
		for _, path := range []string{dir, dir + "/pipe", "/dev/zero", dir + "/run/below"} {
			refused(t, errOf(a.Client.ReadFile(ctx, id, path)), api.CodeInvalid, "path")
			refused(t, errOf(a.Client.WriteFile(ctx, id, path, "", bytes.NewReader(make([]byte, 3<<20)))), api.CodeInvalid, "path")
		}
		refused(t, errOf(a.Client.ListDirectory(ctx, id, dir+"/run")), api.CodeInvalid, "path")
		refused(t, errOf(a.Client.ZipDirectory(ctx, id, dir+"/run")), api.CodeInvalid, "path")
		refused(t, errOf(a.Client.WriteFile(ctx, id, "/x", "rwx", strings.NewReader(""))), api.CodeInvalid, "mode")
		refused(t, a.Client.DeleteFile(ctx, id, dir), api.CodeInvalid, "recursive")
		refused(t, a.Client.DeleteTree(ctx, id, "/workspace/.."), api.CodeInvalid, "path")
	})
	t.Run("delete", func(t *testing.T) {
		check(t, a.Client.DeleteFile(ctx, id, dir+"/run"))
		refused(t, errOf(a.Client.StatFile(ctx, id, dir+"/run")), api.CodeFileNotFound, "path")
		check(t, a.Client.DeleteTree(ctx, id, "/workspace"))
		equal(t, "what is left", a.Sh(t, id, "ls -A /workspace; ls /etc/passwd"), "/etc/passwd")
	})
	t.Run("a full disk is reported, and can be cleaned up", func(t *testing.T) {
		a.Sh(t, id, "i=0; for size in 64M 8M 1M; do while fallocate -l $size /workspace/fill$((i+=1)); do :; done; done 2>/dev/null; true")
		// The refusal must get through while the upload is still arriving.
		for range 10 {
			refused(t, errOf(a.Client.WriteFile(ctx, id, "/workspace/more", "", rand.Reader)), api.CodeDiskFull, "")
		}
		must(a.Client.PauseSandbox(ctx, id))(t)
		check(t, a.Client.DeleteTree(ctx, id, "/workspace"))
		writeFile(t, a, id, "/workspace/more", "room")
	})
}
