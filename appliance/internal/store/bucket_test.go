package store

import (
	"errors"
	"testing"
	"time"
)

func TestADistrustedBucketIsFilledAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fleet) {
		ctx, s := t.Context(), f.a
		_, err := s.TakeLease(ctx, "gone", "gone", HostReport{Stopped: true}, 0)
		check(t, err)
		check(t, errors.Join(s.CreateInstallation(ctx, Installation{ID: "i"}), s.ReplaceFirstKey(ctx, "digest")))
		owner, err := s.KeyHolder(ctx, "digest")
		check(t, err)
		for name, host := range map[string]string{"here": testHost, "evicted": testHost, "abandoned": "gone"} {
			r := newSandbox(DefaultTeam, name, Caller{ID: owner.ID})
			r.HostID, r.RecoveryPointAt, r.Controls.Failover = host, Now(), true
			r.Whereabouts = Whereabouts{Upload: &Upload{Parcel: Parcel{ID: name}}, Uploaded: true, Away: name == "evicted"}
			check(t, s.Sandboxes.Insert(ctx, r, Claim{}))
			check(t, s.Snapshots.Insert(ctx, &Snapshot{Object: NewObject(DefaultTeam, name), Owned: r.Owned, HostID: host, SandboxID: r.ID, Whereabouts: r.Whereabouts}, Claim{}))
		}
		check(t, s.HoldFiles(ctx, testHost, &TemplateFile{Name: "root", TeamID: DefaultTeam}))
		check(t, s.SetFileParcel(ctx, "root", Parcel{ID: "root", At: Now()}))
		pin, err := s.PinParcel(ctx, DefaultTeam, "here", "", time.Minute)
		check(t, err)
		_, err = s.AddChunks(ctx, pin, []SentChunk{{Chunk: Chunk{Address: "chunk"}}}, time.Minute)
		check(t, err)
		check(t, s.CompleteParcel(ctx, pin, time.Minute))
		check(t, s.RemoveHost(ctx, "gone"))

		for range 2 {
			left, err := s.DistrustBucket(ctx)
			check(t, err)
			equal(t, "only in the bucket", left, OnlyInBucket{Sandboxes: 2, Snapshots: 2})
		}

		snapshots, sandboxes, err := s.NotUploaded(ctx, testHost)
		check(t, err)
		files, err := s.FilesToUpload(ctx, testHost)
		check(t, err)
		if len(snapshots) != 1 || len(sandboxes) != 1 || len(files) != 1 {
			t.Fatalf("%d snapshots, %d sandboxes and %d files are to be uploaded, want one of each", len(snapshots), len(sandboxes), len(files))
		}
		equal(t, "uploaded again", snapshots[0].Name+" "+sandboxes[0].Name, "here here")
		equal(t, "needs a recovery point", sandboxes[0].RecoveryPointAt.IsZero() && sandboxes[0].CheckpointDue, true)
		snapshots, sandboxes, err = s.Rested(ctx, testHost, Now())
		check(t, err)
		equal(t, "can be evicted", len(snapshots)+len(sandboxes), 0)
		kept, err := s.StateParcels(ctx)
		check(t, err)
		equal(t, "kept from collection", len(kept), 3)
		has, err := s.HasUploads(ctx)
		check(t, err)
		equal(t, "has uploads, with no index", has, true)

		pin, err = s.PinParcel(ctx, DefaultTeam, "next", "here", time.Minute)
		check(t, err)
		claimed, err := s.ClaimChunks(ctx, pin, []string{"chunk"})
		check(t, err)
		equal(t, "shares with an earlier upload", pin.HasBase || len(claimed) > 0, false)
	})
}
