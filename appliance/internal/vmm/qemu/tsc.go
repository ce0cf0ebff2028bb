package qemu

import (
	"sync"
	"time"
)

func readTSC() uint64

// hostKHz measures the host's time stamp counter, which an emulated guest reads as its own.
var hostKHz = sync.OnceValue(func() uint64 {
	ticks0, time0 := sampleTSC()
	time.Sleep(100 * time.Millisecond)
	ticks1, time1 := sampleTSC()
	return uint64(float64(ticks1-ticks0) / time1.Sub(time0).Seconds() / 1000)
})

// sampleTSC reads both clocks, and keeps the try that was interrupted least.
func sampleTSC() (ticks uint64, at time.Time) {
	best := ^uint64(0)
	for range 100 {
		before := readTSC()
		now := time.Now()
		if took := readTSC() - before; took < best {
			best, ticks, at = took, before+took/2, now
		}
	}
	return ticks, at
}
