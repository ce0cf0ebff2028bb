package machine

import (
	"testing"
	"time"
)

func TestSparesServeOnceAndAreMadeAgain(t *testing.T) {
	h := &Host{}
	defer h.KeepSpares()()
	awaitSpares := func(least int) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); len(h.spares) < least; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("there are %d spares", len(h.spares))
			}
		}
	}
	awaitSpares(spareBerths)
	seen := map[int]bool{}
	for range 2 * spareBerths {
		b, err := h.takeBerth()
		if err != nil || seen[b.uid] {
			t.Fatalf("got user %d, after %v: %v", b.uid, seen, err)
		}
		seen[b.uid] = true
		if err := b.net.Close(); err != nil {
			t.Fatal(err)
		}
	}
	awaitSpares(spareBerths/2 + 1)
}
