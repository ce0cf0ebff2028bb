package machine

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/bell"
)

func TestSparesAreNotMadeDuringAStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const startTakes = 5*RestockAfter + RestockAfter/2
		s, began := &spares{started: bell.New()}, time.Now()
		time.AfterFunc(startTakes, s.standBack())
		s.started.Ring()
		if !s.awaitLull(t.Context()) || time.Since(began) != startTakes+RestockAfter {
			t.Errorf("the lull came after %v, want %v", time.Since(began), startTakes+RestockAfter)
		}
	})
}

func TestSparesFollowTheDemandAndServeOnce(t *testing.T) {
	h, seen := &Host{}, map[int]bool{}
	defer h.KeepSpares(slog.Default())()
	for _, step := range []struct{ starts, spares int }{{1, 1}, {3, 3}, {2, 3}, {3 * maxSpares, maxSpares}} {
		for range step.starts {
			b, err := h.takeBerth()
			if err != nil || seen[b.uid] {
				t.Fatalf("got user %d, after %v: %v", b.uid, seen, err)
			}
			seen[b.uid] = true
			if err := b.net.Close(); err != nil {
				t.Fatal(err)
			}
		}
		for deadline := time.Now().Add(time.Minute); h.Spares() != step.spares || h.spares.wanted() != step.spares; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("after %d starts there are %d spares, want %d", step.starts, h.Spares(), step.spares)
			}
		}
	}
}
