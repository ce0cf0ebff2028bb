package protocol

import (
	"bytes"
	"reflect"
	"testing"
)

func FuzzParseFrames(f *testing.F) {
	f.Add(AppendFrame(AppendFrame(nil, FrameStdout, []byte("out")), FrameExit, nil))
	f.Add([]byte{FrameStderr, 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, batch []byte) {
		frames, err := ParseFrames(batch)
		var again []byte
		for _, frame := range frames {
			again = AppendFrame(again, frame.Kind, frame.Payload)
		}
		if err == nil && !bytes.Equal(again, batch) {
			t.Errorf("%x became %x", batch, again)
		}
	})
}

func TestAnyPathSurvivesTheKernelsCommandLine(t *testing.T) {
	want := Boot{PersistentPaths: []string{`/a b`, `/"quoted" init=/bin/sh`}}
	if got, err := ParseBoot("quiet " + want.KernelArg() + " reboot=k\n"); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
