package process

import (
	"bytes"
	"testing"
	"testing/synctest"

	"github.com/ingle-sh/ingle/guest/protocol"
)

func TestOutputIsKeptUntilALaterReadAndHoldsItsWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, written := newOutputLog(), 0
		go func() {
			for range 100 {
				l.write(protocol.FrameStdout, make([]byte, 64<<10))
				written++
			}
		}()
		synctest.Wait()
		held := written
		first, _ := l.read(t.Context(), 0)
		again, _ := l.read(t.Context(), 0)
		synctest.Wait()
		if written != held || len(first) == 0 || len(first) > protocol.MaxBatchBytes || !bytes.Equal(first, again) {
			t.Fatalf("%d then %d writes; reads of %d and %d bytes", held, written, len(first), len(again))
		}

		if _, err := l.read(t.Context(), int64(len(first))); err != nil {
			t.Fatal(err)
		}
		if _, err := l.read(t.Context(), 0); err == nil {
			t.Error("dropped output was read")
		}
		l.abandon()
		synctest.Wait()
		if written != 100 {
			t.Errorf("with no reader, the writer stopped after %d writes", written)
		}
	})
}
