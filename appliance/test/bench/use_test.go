package bench

import (
	"bytes"
	"crypto/rand"
	"errors"
	"hash/crc32"
	"io"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestVMFile(t *testing.T) {
	const path = "/workspace/large"
	r, ctx, content := newRig(t), t.Context(), make([]byte, 256<<20)
	rand.Read(content)
	want := crc32.ChecksumIEEE(content)
	receive := func(body io.ReadCloser, err error) {
		check(t, err)
		got := crc32.NewIEEE()
		_, err = io.Copy(got, body)
		check(t, errors.Join(err, body.Close()))
		harness.Equal(t, "the checksum", got.Sum32(), want)
	}
	id, b := r.Sandbox(t, api.SandboxSpec{}).ID, r.floor(t).running(t)
	defer b.remove(t)

	row("file", "", 1.15).compare(t, func() float64 {
		defer r.Sh(t, id, "rm "+path+"; sync")
		return timed(t, func() {
			must(r.c.WriteFile(ctx, id, path, "", bytes.NewReader(content)))(t)
			receive(r.c.ReadFile(ctx, id, path))
		})
	}, func() float64 {
		defer func() { must(b.run(ctx, "sh", "-c", "rm "+path+"; sync"))(t) }()
		return timed(t, func() {
			must(b.agent.WriteFile(ctx, path, "", bytes.NewReader(content)))(t)
			receive(b.agent.ReadFile(ctx, path, 0))
		})
	})
}

func TestVMExec(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	id, b := r.Sandbox(t, api.SandboxSpec{}).ID, r.floor(t).running(t)
	defer b.remove(t)
	// A sample lasts long enough to pay for the writing of its audit trail.
	const count = 25
	each := func(exec func()) func() float64 {
		return func() float64 {
			return timed(t, func() {
				for range count {
					exec()
				}
			}) / count
		}
	}
	row("exec", "", 1.15).compare(t, each(func() {
		harness.Equal(t, "the exit code", must(r.c.Exec(ctx, id, api.ExecRequest{Command: api.Command{Args: []string{"true"}}}))(t).ExitCode, 0)
	}), each(func() { must(b.run(ctx, "true"))(t) }))
}
