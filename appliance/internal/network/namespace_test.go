package network

import (
	"os"
	"testing"
)

func TestTheProcessIsNeverSeenInANamespaceThatItVisits(t *testing.T) {
	home, visited := must(os.Readlink(ownNamespace)), must(NewEmpty())
	defer visited.Close()
	// Which thread a visit gets is the scheduler's choice.
	for i := range 5000 {
		var ofProcess, ofVisit string
		err := visited.Do(func() error {
			ofProcess, ofVisit = must(os.Readlink("/proc/self/ns/net")), must(os.Readlink(ownNamespace))
			return nil
		})
		if err != nil || ofProcess != home || ofVisit == home {
			t.Fatalf("on visit %d from %s, the process is in %s and the visit in %s: %v", i, home, ofProcess, ofVisit, err)
		}
	}
}
