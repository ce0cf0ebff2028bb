package fleet

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"crypto/rand"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/bucket/buckettest"
)

const mib = 1 << 20

// listing maps the keys of objects to their sizes, as the bucket itself gives them.
type listing map[string]int64

func (f fleet) objects(t *testing.T) listing {
	t.Helper()
	found := listing{}
	for pages := s3.NewListObjectsV2Paginator(f.Bucket.S3, &s3.ListObjectsV2Input{Bucket: new(buckettest.Bucket), Prefix: new(f.Prefix + "/")}); pages.HasMorePages(); {
		for _, object := range must(pages.NextPage(t.Context()))(t).Contents {
			found[*object.Key] = *object.Size
		}
	}
	return found
}

func (l listing) without(earlier listing) listing {
	added := maps.Clone(l)
	maps.DeleteFunc(added, func(key string, _ int64) bool { _, had := earlier[key]; return had })
	return added
}

func (l listing) mib() (total float64) {
	for _, size := range l {
		total += float64(size) / mib
	}
	return total
}

func (f fleet) read(t *testing.T, key string) []byte {
	t.Helper()
	object := must(f.Bucket.S3.GetObject(t.Context(), &s3.GetObjectInput{Bucket: new(buckettest.Bucket), Key: &key}))(t)
	defer object.Body.Close()
	return must(io.ReadAll(object.Body))(t)
}

// checkpoint has the timer take one checkpoint, and returns that once it is uploaded.
func (f fleet) checkpoint(t *testing.T, id string) (taken api.Snapshot) {
	t.Helper()
	c, ctx, since := f.A.Client, t.Context(), time.Now()
	newest := func() bool {
		for _, snapshot := range must(c.ListSnapshots(ctx, id))(t) {
			if snapshot.Checkpoint && snapshot.CreatedAt.After(since) {
				taken, since = snapshot, snapshot.CreatedAt.Add(-time.Microsecond)
			}
		}
		time.Sleep(75 * time.Millisecond)
		return taken.ID != ""
	}
	must(c.UpdateSandbox(ctx, id, api.SandboxUpdate{CheckpointEverySeconds: new(api.MinCheckpointSeconds)}))(t)
	eventually(t, "a checkpoint is taken", newest)
	must(c.UpdateSandbox(ctx, id, api.SandboxUpdate{CheckpointEverySeconds: new(api.MaxTimeoutSeconds)}))(t)
	eventually(t, "the checkpoint is uploaded", func() bool { return newest() && taken.Storage.Uploaded })
	return taken
}

func TestASecondCheckpointUploadsWhatChanged(t *testing.T) {
	f := open(t)
	sb := f.create(t, f.A, api.SandboxSpec{})
	// Sending this again would take the second checkpoint over the limit.
	f.A.Sh(t, sb.ID, "dd if=/dev/urandom of=old bs=1M count=24 conv=fsync")
	first := f.checkpoint(t, sb.ID)
	before := f.objects(t)
	f.A.Sh(t, sb.ID, "dd if=/dev/urandom of=new bs=1M count=10")
	second := f.checkpoint(t, sb.ID)

	added, reported := f.objects(t).without(before), float64(second.Storage.UploadedBytes)/mib
	t.Logf("the first checkpoint uploaded %.1f MiB. After a write of 10 MiB the second added %.1f MiB to the bucket in %d objects, and reports %.1f MiB",
		float64(first.Storage.UploadedBytes)/mib, added.mib(), len(added), reported)
	if min(added.mib(), reported) < 10 || max(added.mib(), reported) >= 40 {
		t.Error("that is not between 10 and 40 MiB")
	}
}

func TestPauseCyclesLeaveTheBucketNoLarger(t *testing.T) {
	f, ctx := open(t), t.Context()
	sb := f.create(t, f.A, api.SandboxSpec{})
	remember(t, f.A.Appliance, sb.ID, "cycled")
	collected := func() listing {
		must(f.B.Client.CollectBucket(ctx))(t)
		return f.objects(t)
	}
	park(t, f.A.Client, sb.ID)
	before, start := collected(), time.Now()
	for range 50 {
		must(f.A.Client.ResumeSandbox(ctx, sb.ID))(t)
		park(t, f.A.Client, sb.ID)
	}
	took, peak, after := time.Since(start), f.objects(t), collected()
	t.Logf("collected after one pause, the bucket held %.2f MiB in %d objects. 50 more cycles, each uploaded, took %.0f s and made that %.2f MiB in %d. Collected again, it held %.2f MiB in %d",
		before.mib(), len(before), took.Seconds(), peak.mib(), len(peak), after.mib(), len(after))
	// A guest that has run has other bytes in its memory, which compress a little
	// better or worse. Half of what one cycle uploads is allowed for that.
	if drift := (peak.mib() - before.mib()) / 50 / 2; drift <= 0 || after.mib() > before.mib()+drift {
		t.Errorf("the bucket grew by more than %.2f MiB", drift)
	}

	// Another host has nothing but what the collection left.
	must(f.A.Client.UpdateSandbox(ctx, sb.ID, api.SandboxUpdate{HostLabels: new(on(f.C))}))(t)
	equal(t, "its host", must(f.A.Client.ResumeSandbox(ctx, sb.ID))(t).HostName, f.C.Name)
	recall(t, f.A.Appliance, sb.ID, "cycled")
}

// readings returns data as it is, and whatever comes of decompressing it from
// its first bytes or from any header of zstd or gzip.
func readings(decoder *zstd.Decoder, data []byte) [][]byte {
	found := [][]byte{data}
	add := func(r io.Reader) {
		out, _ := io.ReadAll(io.LimitReader(r, 64*mib)) // what comes before an error counts
		found = append(found, out)
	}
	for i := range data {
		rest := data[i:]
		if i < 64 {
			add(flate.NewReader(bytes.NewReader(rest)))
			if size, err := s2.DecodedLen(rest); err == nil && size <= 4*mib {
				out, _ := s2.Decode(nil, rest)
				found = append(found, out)
			}
		}
		if data[i] == 0x28 && bytes.HasPrefix(rest, []byte("\x28\xb5\x2f\xfd")) && decoder.Reset(bytes.NewReader(rest)) == nil {
			add(decoder)
		}
		if data[i] == 0x1f && bytes.HasPrefix(rest, []byte("\x1f\x8b\x08")) {
			if r, err := gzip.NewReader(bytes.NewReader(rest)); err == nil {
				add(r)
			}
		}
	}
	return found
}

// assertNoPlainText searches the whole bucket for a word that the paused sandbox has, and for what every guest has.
func (f fleet) assertNoPlainText(t *testing.T, home, word string) {
	decoder := must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)))(t)
	defer decoder.Close()
	holds := func(data []byte) bool {
		return slices.ContainsFunc(readings(decoder, data), func(text []byte) bool {
			return bytes.Contains(text, []byte(word)) || bytes.Contains(text, []byte("BusyBox v")) || bytes.Contains(text, []byte("Linux version"))
		})
	}
	// These show that the search finds what is there.
	memory := must(os.ReadFile(filepath.Join(home, "saved", "memory")))(t)
	at := bytes.Index(memory, []byte(word))
	if at < 0 || !holds(must(zstd.NewWriter(nil))(t).EncodeAll(memory[at/mib*mib:][:mib], []byte("a header"))) {
		t.Fatal("the search misses the word in the guest's saved memory, or in a compressed piece of that")
	}
	objects := f.objects(t)
	for key := range objects {
		if holds(append(f.read(t, key), key...)) {
			t.Errorf("%s holds a guest's text", key)
		}
	}
	t.Logf("searched %d objects, %.1f MiB, as they are and through zstd, gzip, deflate and S2", len(objects), objects.mib())
}

func TestTheBucketHoldsNoPlainTextAndAFlippedByteIsCaught(t *testing.T) {
	f, ctx, word := open(t), t.Context(), rand.Text()
	must(f.A.Client.CollectBucket(ctx))(t)
	sb := f.create(t, f.A, api.SandboxSpec{})
	remember(t, f.A.Appliance, sb.ID, word)
	good := f.checkpoint(t, sb.ID)
	before := f.objects(t)
	f.A.Sh(t, sb.ID, "dd if=/dev/urandom of=later bs=1M count=3")
	park(t, f.A.Client, sb.ID)
	f.assertNoPlainText(t, filepath.Join(f.A.DataDir, "sandboxes", sb.ID), word)

	// A host that still has the files would read the upload back and mend it.
	must(f.A.Client.UpdateSandbox(ctx, sb.ID, api.SandboxUpdate{HostLabels: new(on(f.B))}))(t)
	must(f.A.Client.DrainHost(ctx, f.A.Name))(t)
	must(f.A.Client.WaitHostDrained(ctx, f.A.Name, nil))(t)
	must(f.A.Client.UndrainHost(ctx, f.A.Name))(t)

	added := f.objects(t).without(before)
	key := slices.MaxFunc(slices.Collect(maps.Keys(added)), func(a, b string) int { return int(added[a] - added[b]) })
	content := f.read(t, key)
	content[len(content)/2] ^= 1
	must(f.Bucket.S3.PutObject(ctx, &s3.PutObjectInput{Bucket: new(buckettest.Bucket), Key: &key, Body: bytes.NewReader(content)}))(t)

	start := time.Now()
	recovery := must(f.A.Client.ResumeSandbox(ctx, sb.ID))(t).LastRecovery
	if recovery == nil {
		t.Fatal("the resume reports no recovery")
	}
	t.Logf("with one bit flipped in one of its %d new objects, it resumed from its checkpoint in %.1f s, and reports %.1f s lost", len(added), time.Since(start).Seconds(), recovery.LostSeconds)
	equal(t, "the recovery", recovery.Cause+" "+recovery.CheckpointID, api.RecoveryDamaged+" "+good.ID)
	recall(t, f.A.Appliance, sb.ID, word)
	equal(t, "its files", f.A.Sh(t, sb.ID, "ls later word 2>/dev/null || true"), "word")
	awaitOnRecord(t, f.A.Client, sb.ID, api.ActionRecover)
}
