package process

import (
	"bytes"
	"crypto/rand"
	"testing"
	"testing/synctest"

	"github.com/ingle-sh/ingle/guest/protocol"
)

// readBacklog returns the output of an ended command from offset on, and where that starts.
func readBacklog(t *testing.T, b *backlog, offset int64) (start int64, data []byte) {
	t.Helper()
	for start = offset; ; {
		batch, err := b.read(t.Context(), start+int64(len(data)))
		frames, parseErr := protocol.ParseFrames(batch)
		if err != nil || parseErr != nil || len(batch) > protocol.MaxBatchBytes {
			t.Fatalf("a batch of %d bytes: %v, %v", len(batch), err, parseErr)
		}
		for _, frame := range frames {
			switch frame.Kind {
			case protocol.FrameExit:
				return start, data
			case protocol.FrameGap:
				start = frame.GapEnd()
			default:
				data = append(data, frame.Payload...)
			}
		}
	}
}

func TestABacklogKeepsTheNewestOutputAndIsReadFromAnyOffset(t *testing.T) {
	b, all := newPool().newBacklog(), make([]byte, 6_000_000)
	rand.Read(all)
	for i := 0; i < len(all); i += 5000 {
		b.write(protocol.FrameStdout+byte(i/15000%2), all[i:i+5000])
	}
	b.write(protocol.FrameExit, []byte("{}"))

	start, kept := readBacklog(t, b, 0)
	if len(kept) > backlogBytes || len(kept) < backlogBytes*9/10 || !bytes.Equal(kept, all[start:]) {
		t.Errorf("kept %d bytes from %d, or the wrong ones", len(kept), start)
	}
	for _, offset := range []int64{start, start + 1, 5_999_999, 6_000_000} {
		if from, got := readBacklog(t, b, offset); from != offset || !bytes.Equal(got, all[offset:]) {
			t.Errorf("from %d: got %d bytes from %d", offset, len(got), from)
		}
	}
	if _, err := b.read(t.Context(), 6_000_001); err == nil {
		t.Error("read past the end")
	}
}

func TestNoisyCommandsShareTheLimitAndSpareAQuietOne(t *testing.T) {
	p := newPool()
	quiet := p.newBacklog()
	quiet.write(protocol.FrameStdout, []byte("quiet"))
	quiet.write(protocol.FrameExit, []byte("{}"))
	for range 12 {
		noisy := p.newBacklog()
		for range 80 {
			noisy.write(protocol.FrameStdout, make([]byte, 64<<10))
		}
	}
	if _, got := readBacklog(t, quiet, 0); string(got) != "quiet" {
		t.Errorf("the quiet command has %q", got)
	}
	var kept int64
	for b := range p.backlogs {
		kept += b.end - b.start
		b.abandon()
	}
	if kept > poolBytes || kept < poolBytes*9/10 || p.cost != 0 {
		t.Errorf("%d bytes were kept, and %d are charged with none", kept, p.cost)
	}
}

func TestDeletingACommandReleasesItsReaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, failed := newPool().newBacklog(), make(chan error)
		go func() {
			_, err := b.read(t.Context(), 0)
			failed <- err
		}()
		synctest.Wait()
		b.abandon()
		if <-failed == nil {
			t.Error("the reader was not told")
		}
	})
}
